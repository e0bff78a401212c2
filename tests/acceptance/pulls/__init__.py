"""From a proposed change to its merge and deploy."""
