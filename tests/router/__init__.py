"""The router's jobs on a real ledger, with no daemon."""
