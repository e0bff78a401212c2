"""Turns on other machines: routers ring through RQ, and worker hosts answer.

On a router, the `dispatcher` picks a host by `seating` and sends it a ring, which is an RQ job (`rings`).

A host is `signalbox work` (`command`). Its `supervisor` forks one `keeper`, and an RQ worker for each `slot`. For each
ring a slot forks a `horse`, as RQ calls it, which runs one turn and holds one of the `stalls` meanwhile. They share the
`post` and the `lifeline`. What a horse commits wakes the routers through `nudges`.
"""
