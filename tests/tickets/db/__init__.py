"""Transactions and stored values."""
