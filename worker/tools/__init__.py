"""The tools that a model can call. Each is one file, and is found without being listed."""
