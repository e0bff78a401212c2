"""Events as they arrive, and what routing keeps about them."""
