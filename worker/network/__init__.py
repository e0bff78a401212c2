"""What a ticket may reach, and the proxy and HTTP client on the host that keep to it."""
