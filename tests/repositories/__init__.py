"""Several repositories, odd files, size limits and old workspaces."""
