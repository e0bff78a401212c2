"""Rows as queues of work: who claims which, when, and what happens if they fail."""
