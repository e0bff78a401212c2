"""Money, the allowances that tickets share, and pausing."""
