"""The command. It composes each package's settings and wires the packages together."""
