"""Events, policy, commands and decisions. Pure: no I/O and no clock."""
