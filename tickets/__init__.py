"""The SQL ledger.

Functions here are synchronous and take the caller's transaction as `db`. Whatever changes anything that
belongs to a ticket locks the ticket's row first, with `lifecycle.lock`.
"""
