"""Running the daemon: budgets, alarms, reports, backups and retention."""
