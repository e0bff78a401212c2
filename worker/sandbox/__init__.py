"""Where a model's commands run: no network, no secrets, and bounded."""
