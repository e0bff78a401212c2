"""The fake GitHub, and the schemas that it is held to."""
