"""Reading from GitHub what its webhooks would have said, in the webhooks' own shape and so with their keys."""
