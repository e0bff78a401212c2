"""What the router's handlers share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from adapters.mcp.settings import McpServer
from router.failures import Refused, Unauthorized
from router.git.mirror import Mirrors
from router.github.api.client import GitHub
from router.github.settings import NO_CREDENTIALS
from router.refusals import Refusals
from router.settings import RepoSettings
from router.slack.api.client import Slack
from router.slack.settings import NO_TOKEN
from router.source import Source
from rules.policy import Policy, Rule
from tickets.core import mandates
from tickets.db.ledger import Ledger
from tickets.db.live_config import LiveConfig
from tickets.models.settings import Budgets, Timing, WorkspaceSettings
from tickets.models.tables import Ticket


@dataclass(frozen=True)
class RouterDeps:
    ledger: Ledger
    live_config: LiveConfig
    timing: Timing
    mirrors: Mirrors
    connection: GitHub | None
    slack_connection: Slack | None = None
    site: str = ""  # where people see the repositories
    only: int | None = None  # the one ticket that `ask` works on
    mcp: Mapping[str, McpServer] = field(default_factory=dict)
    workspaces: WorkspaceSettings = field(default_factory=WorkspaceSettings)
    uses_hosts: bool = False  # turns run on worker hosts, and not in this process
    refusals: Refusals = field(default_factory=Refusals)
    sources: dict[str, Source] = field(default_factory=dict)  # by name; filled afterwards, since each needs this

    @property
    def policy(self) -> Policy:
        """A reload changes it, though never within a transaction, so keep no copy."""
        return self.live_config.policy

    @property
    def budgets(self) -> Budgets:
        return self.live_config.budgets

    @property
    def repos(self) -> Mapping[str, RepoSettings]:
        return self.live_config.repos

    @property
    def github(self) -> GitHub:
        if self.connection is None:
            raise Unauthorized(NO_CREDENTIALS)
        return self.connection

    @property
    def slack(self) -> Slack:
        if self.slack_connection is None:
            raise Unauthorized(NO_TOKEN)
        return self.slack_connection

    def source(self, name: str) -> Source:
        if name not in self.sources:
            raise Refused(f"{name} is not a source that this process serves")
        return self.sources[name]

    async def rule_of(self, ticket: Ticket) -> Rule | None:
        """As today's policy has it. None for the operator's own ticket, and if the rule has been removed."""
        mandate = await self.ledger.read(mandates.governing, ticket.id)
        return self.policy.rule(mandate.rule)
