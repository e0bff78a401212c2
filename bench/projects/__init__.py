"""How many real projects are set up and checked with no config."""
