"""Real sandboxes."""
