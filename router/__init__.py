"""All that faces people: intake, routing, triage, and every write to the outside.

An event comes in through `app` and `intake`, or is read by `feeds/`. `routing/` decides what it causes, and
`delivery/` sends what the outbox holds. Each `job` module is run by a pump, and they share the `Router` in `context`.

Sources       github/, slack/, console/, webhooks
For tickets   errands/, inquiries/
Git           mirror, commits, merges, sizes, submodules
Words         *wording, markdown
For people    attention/, explaining/, watchdog/, metrics
Shared        failures, settings
"""
