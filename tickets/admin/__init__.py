"""The operator's own actions: steering, console tokens, backups and retention."""
