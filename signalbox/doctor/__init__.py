"""`signalbox doctor`. It only reads from GitHub and Slack."""
