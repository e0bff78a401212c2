"""Words that stand, in an `egress` list, for an ecosystem's public registry."""

PRESETS = {name: (f"{name}.registry.invalid",) for name in ("python", "npm", "go")}
