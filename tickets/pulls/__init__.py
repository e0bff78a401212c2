"""What a ticket makes of its pull request's news, checks and conflicts, and of those that it reviews."""
