"""Which MCP tools a ticket may use, and what reading their results does to it. Worker and router both ask here."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.mcp.settings import McpServer, matches
from rules.policy import Policy
from rules.sources import GITHUB, TERMINAL
from tickets.core import audit
from tickets.delivery import outbox
from tickets.models.tables import AuditEntry, Mandate, Ticket

_READ_PRIVATE = "ticket.confided_in"


@dataclass(frozen=True)
class ServerAccess:
    name: str
    server: McpServer
    patterns: tuple[str, ...]
    barred: str | None  # why the ticket cannot use it after all

    def covers(self, tool: str) -> bool:
        return self.barred is None and matches(tool, self.patterns)


def allowed_servers(
    policy: Policy, servers: Mapping[str, McpServer], ticket: Ticket, mandate: Mandate
) -> dict[str, ServerAccess]:
    """By today's policy, so that taking a tool off a rule takes it from the rule's open tickets too."""
    rule = policy.allowing_rule(mandate.rule)
    listed = [entry.partition(".") for entry in rule.mcp] if rule else []
    allowed = {}
    for name, server in sorted(servers.items()):
        patterns = server.in_ask if ticket.source == TERMINAL else tuple(tool for of, _, tool in listed if of == name)
        if patterns:
            allowed[name] = ServerAccess(name, server, patterns, _why_barred(ticket, server))
    return allowed


def note_reading(db: Session, ticket: Ticket, name: str, server: McpServer) -> None:
    ticket.read_outsider = True  # anybody may have written what a server returns
    # On GitHub it has got here only in a private repository, and a repository on this disk is published nowhere.
    is_private = server.private and ticket.source != GITHUB and not outbox.is_local(ticket.repo)
    if is_private and not has_read_private(db, ticket):
        ticket.private_thread = ticket.private_thread or ticket.thread
        audit.record(db, ticket, audit.ROUTER, _READ_PRIVATE, server=name)


def has_read_private(db: Session, ticket: Ticket) -> bool:
    entries = select(AuditEntry.details).where(AuditEntry.ticket_id == ticket.id, AuditEntry.action == _READ_PRIVATE)
    return any("server" in details for details in db.scalars(entries))


def _why_barred(ticket: Ticket, server: McpServer) -> str | None:
    # Such a ticket has no private place in which to show a reply before it is published.
    if server.private and ticket.source == GITHUB and ticket.repo_is_public and ticket.private_thread is None:
        return "this thread is public, and the operator has not marked the server `private = false`"
    return None
