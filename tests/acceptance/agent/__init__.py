"""A ticket's turns: tools, context, checks, sub-agents, skills and memory."""
