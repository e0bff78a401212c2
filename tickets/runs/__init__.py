"""What a ticket's worker reads and leaves behind."""
