"""The console's pages, with no daemon."""
