"""The command. It composes each package's settings and wires the packages together.

Start with `runtime`, which `serve`, `demo` and `ask` all run. `cli/` only reads arguments, and calls the rest.

Running       daemon, readiness, health, runtime, equipping, supervision, sweeping, reloading, repo_tables,
              storage, timekeeping, fleet/
The config    config, origins, services, mcp_checks, secrets, secrets_file, foreign_settings, text_files
Commands      ask, ask_terminal, observe, backups, saving, memory/, setup/, doctor/, demo/
The terminal  *display*, problem, since
"""
