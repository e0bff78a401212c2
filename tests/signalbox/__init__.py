"""The command, its config and the daemon's own parts."""
