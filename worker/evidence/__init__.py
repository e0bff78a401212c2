"""Runs the checks on a proposed tree, with no model, and says what they show."""
