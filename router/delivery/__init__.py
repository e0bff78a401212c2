"""Emptying the outbox. Nothing else in Signalbox writes to the outside.

`job` gives each row to the `courier` for its kind, and `attempts` commits before and after the send. What follows
from a write is in `receipts` if it has arrived, and in `dead_ends` if it never will.
"""
