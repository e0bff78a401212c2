"""Tests of `tickets.core`."""
