"""Finding a repository's recipe, and running it."""
