"""Calling GitHub: signing in, rate limits, and what each answer means for a retry."""
