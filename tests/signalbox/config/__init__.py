"""Reading and reloading the config."""
