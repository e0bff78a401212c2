"""Tools that read the web, from the host."""
