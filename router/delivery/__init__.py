"""Emptying the outbox. Nothing else in Signalbox starts a write to the outside.

`attempts` makes the checks and commits before and after each send. The send itself is in `router.writes`.
"""
