"""Gates: what is put to people, and what they decide."""
