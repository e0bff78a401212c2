"""Bringing what waits to people in Slack: the scheduled digest, and reminders."""
