"""What model calls have cost, and whether another is allowed."""
