"""What starts work: webhooks, polling, triggers, schedules and triage."""
