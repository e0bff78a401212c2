"""Holding a worker to its goal."""
