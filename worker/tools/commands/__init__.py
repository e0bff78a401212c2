"""Tools that run commands in the sandbox."""
