"""What a run commits to the ledger."""
