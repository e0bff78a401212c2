"""The manual agrees with the code."""
