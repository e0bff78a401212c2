"""How fast signed webhooks are stored, beside a route that stores nothing, and how fast their backlog is routed."""
