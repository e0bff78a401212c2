"""The pure rules, by tables of cases."""
