"""Tests of `tickets.models`."""
