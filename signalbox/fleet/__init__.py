"""`signalbox work`: turns on other machines.

On a router, the `dispatcher` picks a host and sends it a wake-up through RQ. On a host, the `supervisor` forks one
`heartbeat` process and an RQ worker for each `slot`, and a slot forks a `turn_process` for each wake-up.
"""
