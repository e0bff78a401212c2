"""The SQL ledger: all state, and the only thing that the router and the workers share.

Functions here are synchronous and take the caller's transaction as `db`. Whatever changes anything that belongs to
a ticket locks the ticket's row first, with `core.lifecycle.lock`. Start with `models.states` and `core.lifecycle`.
"""
