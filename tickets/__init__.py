"""The SQL ledger.

Functions here are synchronous and take the caller's transaction as `db`. Whatever changes anything that
belongs to a ticket locks the ticket's row first, with `lifecycle.lock`. Start with `states`, `schema` and `lifecycle`.

Storage          ledger (transactions), database, copying, restoring, retention
Tables           schema, *_tables, columns, states. A table that serves one feature lies beside that feature's code
JSON in rows     records, writes, repo_writes
Claiming work    pump, leases, lineup, hosts, absence, model_outages, clocks
Settings         settings, workspace_settings, in_force, policies
What comes in    events, feeds, routings, threads, questions (those that people were asked)
A ticket's life  opening, mandates, lifecycle, controls, operator, pause, links, audit
Gates            gates, approvals, tool_calls
A worker's turn  turns, inbox, inbox_files, quoting, transcript, goals, snapshots, artifacts, memory/
Its branch       pulls, checks, merging
From the router  errands (a ticket waits for these); inquiries, readings, transfers, other_repos (a step waits)
What goes out    outbox, speech, undelivered, reviews, standing (a rule's `writes`), mcp_access
Money            usage, spend, allowances
For people       needs, need_items, alarms, digest, funnel, reports, export, sight, tokens
"""
