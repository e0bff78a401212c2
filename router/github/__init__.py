"""GitHub as a source of events, a home of repositories and a destination."""
