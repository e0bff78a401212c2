"""Several repositories, odd files, set-up and old workspaces."""
