"""Holding a ticket's lead to its goal."""
