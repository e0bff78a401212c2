"""Sandboxes as Linux namespaces."""
