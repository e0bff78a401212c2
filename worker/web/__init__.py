"""Reaching the network: an allowlist, and a proxy on the host that keeps to it."""
