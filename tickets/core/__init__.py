"""A ticket's life: opening it, its authority, its state, stopping it and its audit trail."""
