"""What the harness adds to a step, and how large a first request is."""
