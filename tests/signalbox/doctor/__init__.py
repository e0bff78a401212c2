"""`signalbox doctor`, against fakes on loopback."""
