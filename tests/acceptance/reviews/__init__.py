"""Reading GitHub and Slack, reviews, and standing jobs."""
