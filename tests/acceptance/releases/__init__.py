"""Ledgers as each release stored them."""
