"""Files that tickets make."""
