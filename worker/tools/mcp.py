"""The tools of MCP servers. A read-only one is called here; any other is put to a person, and the router calls it."""

import asyncio
import json
from dataclasses import dataclass
from itertools import accumulate

import structlog
from pydantic import JsonValue, TypeAdapter, ValidationError
from sqlalchemy.orm import Session

from adapters.llm.messages import ToolSpec
from adapters.mcp import specs
from adapters.mcp.connection import Connection
from adapters.mcp.messages import MAX_FILE_BYTES, McpFailure, RemoteTool, Result
from tickets.approval import mcp_access, mcp_calls
from tickets.approval.mcp_access import ServerAccess
from tickets.core import audit, lifecycle
from tickets.db.ledger import Refusal
from tickets.models.records import CallContent
from tickets.models.tables import Ticket
from tickets.runs.quoting import quoted
from worker import files
from worker.context.window import Window
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome

log = structlog.get_logger()

_ARGUMENTS = TypeAdapter(dict[str, JsonValue])
_WINDOW_PERCENT = 30
_GATED = "[Needs a person's approval; ends your turn.] "


class McpTools(Tool):
    name = "mcp"

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        deps = context.deps
        allowed = mcp_access.allowed_servers(deps.policy, deps.config.mcp, context.ticket, context.mandate).values()
        servers = [_Server(each, await context.exits.enter_async_context(Connection(each.server))) for each in allowed]
        room = specs.MAX_TOOLS // max(len(servers), 1)
        window = Window(min(deps.models.work.window, deps.models.subagent.window))
        space = window.share(_WINDOW_PERCENT) // max(len(servers), 1)
        try:
            async with asyncio.TaskGroup() as tasks:
                listings = [tasks.create_task(server.offers(context, room, space)) for server in servers]
        except ExceptionGroup as failed:
            raise failed.exceptions[0] from None  # in a group, an outage of the ledger would cost the turn an attempt
        return [offer for listing in listings for offer in listing.result()]


@dataclass(frozen=True)
class _Server:
    access: ServerAccess
    connection: Connection

    async def offers(self, context: ToolContext, room: int, space: int) -> list[Offer]:
        name, settings = self.access.name, self.access.server
        if self.access.barred:
            return [await self._missing(context, self.access.barred)]
        try:
            listed = await self.connection.tools()
        except McpFailure as failure:
            await self.connection.close()
            return [await self._missing(context, str(failure))]
        may_write = context.deps.policy.is_live(context.mandate.rule)
        allowed = [t for t in listed if self.access.covers(t.name) and (may_write or settings.is_read_only(t.name))]
        tools = [tool for tool in allowed if specs.fits(tool)][:room]
        sizes = accumulate(len(str(specs.spec_of(name, tool)).encode()) for tool in tools)
        tools = [tool for tool, total in zip(tools, sizes, strict=True) if total <= space]
        if left_out := [tool.name for tool in allowed if tool not in tools]:
            await _say_once(context, "mcp.tools_left_out", name, f"too large or too many: {', '.join(left_out[:20])}")
        if not any(settings.is_read_only(tool.name) for tool in tools):
            await self.connection.close()
        return [self._offer(tool) for tool in tools]

    def _offer(self, tool: RemoteTool) -> Offer:
        is_read_only = self.access.server.is_read_only(tool.name)

        async def run(arguments: str, context: ToolContext) -> Outcome:
            return await (self._call if is_read_only else self._propose)(tool.name, _parsed(arguments), context)

        spec = specs.spec_of(self.access.name, tool, "" if is_read_only else _GATED)
        return Offer(spec, run, is_for_lead=not is_read_only)

    async def _call(self, tool: str, arguments: dict[str, JsonValue], context: ToolContext) -> Outcome:
        name = self.access.name
        try:
            result = await self.connection.call(tool, arguments)
        except McpFailure as failure:
            result = Result(f"The server failed: {failure}", failed=True)
        text, scratch = quoted("data", result.text, source=f"{name}.{tool}"), context.environment.workspace.scratch
        # Before any file is written: a stop or a crash would keep the file, and lose the result.
        await context.mark(lambda db, ticket: mcp_access.note_reading(db, ticket, name, self.access.server))
        for path, content in result.files.items():
            try:
                await asyncio.to_thread(files.write, scratch, path, content, limit=MAX_FILE_BYTES)
            except files.FileRefused as error:
                text += f"\nA file was not saved. {error}"

        def note(db: Session, ticket: Ticket) -> None:
            audit.record(db, ticket, audit.WORKER, "mcp.read", tool=f"{name}.{tool}", failed=result.failed or None)

        return Outcome(text, result.failed, note, images=result.images)

    async def _propose(self, tool: str, arguments: dict[str, JsonValue], context: ToolContext) -> Outcome:
        call = CallContent(server=self.access.name, tool=tool, arguments=mcp_calls.arguments_text(arguments))
        return Outcome(
            "Not called yet: it waits for a person's approval. You will be told the result.",
            effect=lambda db, ticket: mcp_calls.request(db, ticket, call, context.deps.timing),
            ends_turn=True,
        )

    async def _missing(self, context: ToolContext, why: str) -> Offer:
        """Stands in the list of tools, where the model sees it before it answers without them."""
        name = self.access.name
        await _say_once(context, "mcp.unavailable", name, why)

        async def explain(_arguments: str, _context: ToolContext) -> Outcome:
            return Outcome(f"The MCP server {name} cannot be used.\n{quoted('data', why)}", failed=True)

        description = f"The tools of {name} cannot be used in this turn. Call this to learn why."
        return Offer(ToolSpec(f"{name}__unavailable", description, {"type": "object", "properties": {}}), explain, True)


def _parsed(arguments: str) -> dict[str, JsonValue]:
    try:
        parsed = _ARGUMENTS.validate_json(arguments or "{}")
        json.dumps(parsed, allow_nan=False)
    except (ValidationError, ValueError):
        raise Refusal("The arguments must be one JSON object, with only finite numbers.") from None
    return parsed


async def _say_once(context: ToolContext, action: str, server: str, why: str) -> None:
    def record(db: Session) -> bool:
        ticket = lifecycle.lock(db, context.ticket.id)
        if any(each.action == action and each.details["server"] == server for each in audit.trail(db, ticket.id)):
            return False
        audit.record(db, ticket, audit.WORKER, action, server=server, why=why)
        return True

    if await context.deps.ledger.write(record):
        log.warning(action, ticket=context.ticket.name, server=server, why=why)
