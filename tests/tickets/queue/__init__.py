"""Leases, and the consumers that hold them."""
