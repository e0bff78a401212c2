"""Slack's wire, in both directions."""
