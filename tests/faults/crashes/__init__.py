"""Every crash point, visited by a fault."""
