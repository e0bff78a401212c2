"""Tools that take a change from its plan to its merge."""
