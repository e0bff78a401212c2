"""Money, the daily budgets that tickets share, and pausing."""
