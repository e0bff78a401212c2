"""Backups, restores and retention."""
