"""Single modules, by tables of cases."""
