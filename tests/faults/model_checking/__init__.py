"""A state machine over the ledger, judged by a model of what is promised."""
