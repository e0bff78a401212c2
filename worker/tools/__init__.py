"""The worker's tools. Each file here but `base` holds one, and is found without being listed."""
