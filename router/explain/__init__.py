"""Saying why an event was decided as it was, and what another policy would decide."""
