"""A handler for each kind of write: how it is sent and found again, and what follows from it.

To add a kind, declare its shape in `tickets.models.writes`, subclass `base.WriteHandler`, and list it in `handlers`.
"""
