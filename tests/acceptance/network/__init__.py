"""Egress, `fetch` and search, as the model meets them."""
