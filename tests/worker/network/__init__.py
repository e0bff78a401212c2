"""The egress proxy, web search and package registries."""
