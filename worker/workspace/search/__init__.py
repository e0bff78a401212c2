"""Code search on the host, which needs nothing of a sandbox or its image."""
