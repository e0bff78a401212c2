"""Real servers and programs for tests to run against."""
