"""The console, against the real daemon."""
