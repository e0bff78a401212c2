"""Thin wrappers that both the router and the worker need."""
