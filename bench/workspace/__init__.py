"""How soon a ticket's workspace is ready in a large repository."""
