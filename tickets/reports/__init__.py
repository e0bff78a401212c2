"""Reading the ledger for people: what waits, what happened, and the JSON that commands print."""
