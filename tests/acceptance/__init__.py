"""Flows through the whole daemon, by feature."""
