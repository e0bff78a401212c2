"""`signalbox init` and `signalbox doctor`, against fakes on loopback."""
