"""`signalbox init`."""
