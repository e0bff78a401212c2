"""Sub-agents: runs of their own, inside the lead's turn and on its budget."""
