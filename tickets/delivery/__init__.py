"""The outbox: writes are stored here, and the router sends them."""
