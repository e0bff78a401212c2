"""The console: its pages, its API, and who may use them."""
