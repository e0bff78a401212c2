"""Tests of `tickets.admin`."""
