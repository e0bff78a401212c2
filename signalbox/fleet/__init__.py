"""Turns on other machines: routers ring through RQ, and worker hosts answer."""
