"""The worker's parts, with no daemon."""
