"""What `signalbox memory` does."""
