"""Reading GitHub and Slack, reviews, and automations."""
