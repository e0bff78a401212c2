"""What must hold for any text that other people write."""
