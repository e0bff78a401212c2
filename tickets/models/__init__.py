"""What the ledger stores: tables, states, and the values that rows hold as JSON."""
