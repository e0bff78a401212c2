"""Tickets that start in Slack."""
