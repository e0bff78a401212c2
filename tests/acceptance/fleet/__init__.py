"""Several routers and worker hosts, on real PostgreSQL, Redis and RQ."""
