"""The data folder and the ledger's file: opening, moving, backing up and restoring."""
