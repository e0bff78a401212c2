"""The schema that revisions build."""
