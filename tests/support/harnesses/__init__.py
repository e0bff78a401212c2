"""Each runs one real part of Signalbox, so that a test can drive it."""
