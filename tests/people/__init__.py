"""Who may ask, what a refused person is told, and running on one maintainer's laptop."""
