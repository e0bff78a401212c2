"""Memory across tickets."""
