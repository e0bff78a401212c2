"""Values, rows and scripted steps, by subject."""
