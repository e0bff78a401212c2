"""Tests of `tickets.reports`."""
