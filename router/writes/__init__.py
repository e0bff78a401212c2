"""Sending each kind of write to GitHub, and finding it again after a crash."""
