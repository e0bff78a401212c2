"""Facts that outlast a ticket."""
