"""Taking each stored event through the rules, then triage, to whatever it causes."""
