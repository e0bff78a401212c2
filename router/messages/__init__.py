"""What Signalbox itself says, as Markdown."""
