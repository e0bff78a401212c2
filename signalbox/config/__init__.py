"""Reading `signalbox.toml` and the secrets."""
