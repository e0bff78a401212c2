class Problem(Exception):
    """Ends a command. The message is one line that names the cause and the fix."""
