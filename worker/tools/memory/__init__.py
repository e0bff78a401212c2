"""Tools for what must outlast the context window, or the ticket."""
