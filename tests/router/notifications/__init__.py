"""Reminders and the daily summary."""
