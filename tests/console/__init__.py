"""The console: who gets in, its API and its pages."""
