"""Chat models. Only `lazy`, `messages` and `settings` are quick to import: the provider libraries take seconds."""
