"""What the worst texts cost the daemon."""
