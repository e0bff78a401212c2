"""What an agent is, the loop that drives one, and the built-in agent."""
