"""Long runs: context, goals and sub-agents."""
