"""Offered when the config has `[web.search]`."""

import asyncio
from importlib import import_module

import structlog
from sqlalchemy.orm import Session

from adapters.redaction import redact
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.tables import Ticket
from tickets.runs.quoting import quoted
from worker.network import privacy
from worker.network.allowlist import Unreachable
from worker.tools.base import Tool, ToolContext
from worker.tools.commands import base
from worker.tools.outcome import Outcome

log = structlog.get_logger()

_MAX_QUERY_CHARS = 400
"""Tools: a query of the web."""


class WebSearch(Tool):
    """Search the web. The query goes to a third party."""

    name = "web_search"
    aliases = "google_web_search"
    query: str

    @classmethod
    def is_offered(cls, context: ToolContext) -> bool:
        return context.deps.config.web.search is not None

    async def run(self, context: ToolContext) -> Outcome:
        deps, web, query = context.deps, context.deps.config.web, self.query.strip()
        assert web.search
        if not 0 < len(query) <= _MAX_QUERY_CHARS or redact(query) != query:
            raise Refusal(f"A query holds 1 to {_MAX_QUERY_CHARS} characters, and no credential.")
        private = await deps.ledger.read(privacy.why_private, context.ticket.id, web)
        if private and not web.search.private_tickets:
            context.environment.egress.refuse(f"this ticket {private}, so a search needs web.search.private_tickets")
            return base.report("", "not searched", context.environment.egress, failed=True)
        await asyncio.to_thread(import_module, "worker.network.web_search")
        from worker.network.web_search import search

        try:
            hits = await search(web.search, query, web.fetch_seconds)
        except Unreachable as failure:
            log.warning("search.failed", provider=web.search.provider, error=failure)
            return Outcome(f"The search provider ({web.search.provider}) failed: {failure}.", failed=True)

        def record(db: Session, ticket: Ticket) -> None:
            if hits:
                privacy.mark_outsider(db, ticket)
            audit.record(db, ticket, audit.WORKER, "web.searched", query=query)

        listing = "\n\n".join(f"{hit.title}\n{hit.url}\n{hit.snippet}".strip() for hit in hits)
        return Outcome(quoted("data", listing, source="web search") if hits else "Nothing was found.", effect=record)
