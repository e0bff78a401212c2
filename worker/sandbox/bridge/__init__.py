"""Carries a sandbox's connections to the proxy on the host."""
