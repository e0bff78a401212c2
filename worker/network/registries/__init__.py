"""Package registries, read through the host so that no sandbox can write to them or holds their credentials."""
