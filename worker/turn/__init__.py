"""The host's side of a turn: claiming a ticket, and holding an agent to its lease, inbox, budget and checkout."""
