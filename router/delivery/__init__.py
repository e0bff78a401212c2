"""Emptying the outbox. Nothing else in Signalbox writes to the outside."""
