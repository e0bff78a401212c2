"""Skills, and the tools that they rely on."""
