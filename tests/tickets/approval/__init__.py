"""Tests of `tickets.approval`."""
