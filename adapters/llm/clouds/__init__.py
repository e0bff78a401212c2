"""Each cloud's client, and its way to log in. Each module needs an extra, so import one only to use it."""
