"""Mistakes that leave a value well formed, but matching nothing. In a rule that drops, that would widen access.

They are refused here and not by the policy's own types, because a stored policy must always load.
"""

from collections.abc import Iterable, Iterator, Mapping

from adapters.llm.settings import Models
from adapters.mcp.settings import McpServer
from rules.policy import Policy
from rules.validation import ANYONE, suggestion
from worker.settings import WorkerConfig


def check(policy: Policy, repos: Iterable[str]) -> None:
    """`repos` are the names of the `[repos]` tables. Raises ValueError."""
    if mistake := next(_mistakes(policy, repos), None):
        raise ValueError(mistake)


def _mistakes(policy: Policy, repos: Iterable[str]) -> Iterator[str]:
    yield from _in_repos("repos", repos)
    for position, schedule in enumerate(policy.schedules):
        yield from _in_repos(f"schedules[{position}]", (*schedule.read_repos, schedule.repo or ""))
    for position, rule in enumerate(policy.rules):
        where = f"rules[{position}]"
        yield from _in_repos(where, (*(rule.repos or ()), *rule.read_repos, rule.default_repo or ""))
        if rule.prompt is not None and not rule.prompt.strip():
            yield f"{where}.prompt: it is blank; write the task, or remove the key"
        for sender in rule.senders:
            if sender.lower() == ANYONE != sender:
                yield f'{where}.senders: "{sender}" would be taken for a login; write "{ANYONE}"'
        for label in rule.labels or ():
            if not label or label != label.strip():
                yield f'{where}.labels: no label is "{label}"; write its name, with no space around it'


def _in_repos(where: str, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if not name.isascii():
            yield f'{where}: "{name}" has a letter that no name on GitHub has; type it again in ASCII'
        elif name.lower().endswith(".git"):
            yield f'{where}: "{name}" is how git spells it; leave out the ".git"'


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


def check_credentials(models: Models, config: WorkerConfig) -> None:
    in_use = (models.for_work, *dict(models).values(), config.skills.images)
    ours = {variable for settings in in_use if settings for variable in settings.secret_variables}
    for name, server in config.mcp.items():
        if shared := [variable for variable in server.variables if variable in ours]:
            raise ValueError(f"mcp.{name}: {shared[0]} is a model's key; give the server a variable of its own")
