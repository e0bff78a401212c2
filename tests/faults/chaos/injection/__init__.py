"""The faults, and when each is injected."""
