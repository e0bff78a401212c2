"""Calling Slack: rate limits, and what each answer means for a retry."""
