"""All that faces people: intake, routing, triage, and every write to the outside.

An event arrives over `http/`, or is polled for by `periodic/`. `routing/` decides what it causes, and `delivery/` sends
what the outbox holds. Each `handler` module works on one of the ledger's queues.
"""
