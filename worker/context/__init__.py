"""Fitting a run of any length into a model's window: recent steps whole, older ones summarised, the rest on recall."""
