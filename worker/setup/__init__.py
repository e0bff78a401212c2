"""Gives a workspace its repository's dependencies: runs `setup` apart from any ticket, caches it, and copies it in."""
