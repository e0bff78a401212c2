"""Tools that load a skill, and those that skills need."""
