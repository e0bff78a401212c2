"""`signalbox ask`, on a local checkout."""
