"""What the config must hold of its MCP servers, taken together with its other tables."""

from collections.abc import Mapping

from adapters.llm.settings import Models
from adapters.mcp.settings import McpServer
from rules.policy import Policy
from rules.validation import suggestion
from worker.settings import Equipment


def check_allowlists(policy: Policy, servers: Mapping[str, McpServer]) -> None:
    for key, entries in (("rules", policy.rules), ("schedules", policy.schedules)):
        for position, entry in enumerate(entries):
            for pattern in entry.mcp:
                where, (server, _, tool) = f"{key}[{position}].mcp", pattern.partition(".")
                if server not in servers:
                    fix = suggestion(server, servers) if servers else f"add an [mcp.{server}] table"
                    raise ValueError(f'{where}: there is no MCP server "{server}"; {fix}')
                if not tool:
                    raise ValueError(f'{where}: "{pattern}" names no tool; write "{server}.TOOL" or "{server}.*"')


def check_credentials(models: Models, equipment: Equipment) -> None:
    in_use = (models.for_work, *dict(models).values(), equipment.skills.images)
    ours = {settings.key_variable for settings in in_use if settings}
    for name, server in equipment.mcp.items():
        if shared := [variable for variable in server.variables if variable in ours]:
            raise ValueError(f"mcp.{name}: {shared[0]} is a model's key; give the server a variable of its own")
