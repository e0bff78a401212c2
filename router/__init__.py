"""All that faces people: intake, routing, triage, and every write to the outside."""
