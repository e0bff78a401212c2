"""One agent across Slack and GitHub."""
