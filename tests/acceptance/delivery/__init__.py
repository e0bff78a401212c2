"""Writes and files reach GitHub and Slack once."""
