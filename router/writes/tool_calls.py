"""Making an approved call to an MCP tool. No server can be asked whether a call arrived, so none is repeated."""

import json
from datetime import timedelta

from adapters import clock
from adapters.mcp.connection import Connection
from adapters.mcp.messages import Result, Unanswered, Unreachable
from adapters.mcp.settings import McpServer
from router.dependencies import RouterDeps
from router.failures import Down, TryLater, Unknowable
from router.send_attempt import Attempt
from router.writes.base import Entry, WriteHandler
from tickets.approval import gates, mcp_access, mcp_calls
from tickets.core import audit, lifecycle, mandates
from tickets.delivery import outbox
from tickets.models.records import CallContent
from tickets.models.states import WriteState
from tickets.models.tables import Gate
from tickets.models.writes import CallTool, Receipt


class Answer(Receipt, frozen=True):
    """Only a Receipt's own fields are kept with the row. The result goes to the inbox."""

    server: McpServer
    result: Result


class ToolCallHandler(WriteHandler[CallTool]):
    def why_barred(self, router: RouterDeps, entry: Entry[CallTool]) -> str | None:
        ticket, call = entry.ticket, entry.content(CallContent)
        allowed = mcp_access.allowed_servers(router.policy, router.mcp, ticket, mandates.governing(entry.db, ticket.id))
        if (access := allowed.get(call.server)) and access.covers(call.tool):
            return None
        return (access and access.barred) or f"the config no longer allows this ticket {call.name}"

    def makes_last_check(self, router: RouterDeps, write: CallTool) -> bool:
        return True

    async def send(self, router: RouterDeps, attempt: Attempt[CallTool]) -> Receipt:
        call = _call_of(attempt.gate)
        server = router.mcp[call.server]
        try:
            async with Connection(server) as connection:
                await connection.start()
                await self._check_again(attempt, server)
                result = await connection.call(call.tool, json.loads(call.arguments))
        except Unreachable as failure:
            raise Down(f"the MCP server {call.server} cannot be reached: {failure}") from None
        except Unanswered as failure:
            raise Unknowable(f"`{call.name}` may or may not have run: {failure}") from None
        return Answer(ref=call.name, server=server, result=result)

    async def find(self, router: RouterDeps, attempt: Attempt[CallTool]) -> Receipt | None:
        raise Unknowable(f"`{_call_of(attempt.gate).name}` may or may not have run: Signalbox was interrupted")

    async def _check_again(self, attempt: Attempt[CallTool], server: McpServer) -> None:
        """Starting a server can take long enough for someone to say stop."""
        await attempt.last_check()
        if clock.now() > attempt.deadline + timedelta(seconds=server.start_seconds):
            raise TryLater("the call did not start before its deadline")

    def on_sent(self, entry: Entry[CallTool], receipt: Receipt) -> None:
        call = entry.content(CallContent)
        if isinstance(receipt, Answer):
            mcp_access.note_reading(entry.db, entry.ticket, call.server, receipt.server)
            mcp_calls.report_result(entry.db, entry.ticket, call, receipt.result)
        else:
            mcp_calls.report_assumed(entry.db, entry.ticket, call)

    def on_barred(self, entry: Entry[CallTool], why: str) -> None:
        """Withdrawn and not failed: the worker may ask again, so a later resume must not send this one too."""
        db, ticket, gate = entry.db, entry.ticket, entry.approval
        outbox.close(db, entry.row, WriteState.WITHDRAWN, why)
        audit.record(db, ticket, audit.ROUTER, "write.withdrawn", kind=entry.row.kind, why=why)
        if gate.state.is_passed:
            gates.supersede_one(db, ticket, gate, why)
        mcp_calls.report_not_made(db, ticket, _call_of(gate), why)
        lifecycle.settle(db, ticket)

    def on_failed(self, entry: Entry[CallTool], error: str) -> None:
        if entry.row.was_uncertain:
            super().on_failed(entry, error)
        else:
            self.on_barred(entry, error)


def _call_of(gate: Gate | None) -> CallContent:
    assert gate and isinstance(gate.content, CallContent)
    return gate.content
