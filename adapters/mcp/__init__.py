"""MCP servers, for the worker's reads and the router's approved writes."""
