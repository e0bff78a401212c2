"""Tests of `tickets.runs`."""
