"""A team's day of chat and CI, through the daemon and through two simpler designs."""
