"""The HTTP server, and storing what arrives."""
