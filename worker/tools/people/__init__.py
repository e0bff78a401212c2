"""Tools that decide what the requester hears."""
