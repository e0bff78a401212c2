"""Existing pull requests, conflicts, drafts and branch protection."""
