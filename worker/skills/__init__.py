"""Procedures that a worker reads when it needs them."""
