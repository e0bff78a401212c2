"""What one ticket learns for the next."""
