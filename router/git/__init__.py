"""The router's own copies of repositories, and the commits that it builds in them."""
