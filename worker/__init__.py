"""Doing the job. A worker holds no credential but the model's, and writes to nothing but the ledger."""
