"""Tests of `tickets.budgets`."""
