"""`signalbox init`, against fakes on loopback."""
