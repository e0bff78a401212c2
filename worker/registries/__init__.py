"""Private package registries, read through the host so that no sandbox holds their credentials."""
