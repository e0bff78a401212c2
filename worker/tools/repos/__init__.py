"""Tools for issues, pull requests and other repositories."""
