"""Chat models. Only `provider` and `wire` import the provider libraries, which take seconds to load."""
