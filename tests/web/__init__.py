"""Egress, fetch, search and background commands."""
