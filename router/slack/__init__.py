"""Slack as a source of events and a destination."""
