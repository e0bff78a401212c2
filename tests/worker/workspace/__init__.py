"""A ticket's checkout and scratch folder."""
