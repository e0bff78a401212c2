"""How well the drift detector tells drifting runs from faithful ones."""
