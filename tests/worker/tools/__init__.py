"""The worker's tools, with no daemon."""
