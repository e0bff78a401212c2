"""A call to an MCP tool that may change something, from its request to what the worker is told."""

import hashlib
import json

from pydantic import JsonValue
from sqlalchemy.orm import Session

from adapters.mcp.messages import Result
from adapters.redaction import redact
from adapters.text import head_and_tail
from tickets.approval import gates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.models.records import CallContent
from tickets.models.settings import Timing
from tickets.models.tables import Gate, Ticket
from tickets.runs import inbox
from tickets.runs.quoting import quoted

MAX_ARGUMENT_CHARS = 10_000
"""MCP: the arguments of a call that needs approval, which must fit one Slack message."""
_SHOWN_CHARS = 6_000


def arguments_text(arguments: dict[str, JsonValue]) -> str:
    """The one text that is shown, digested and sent. Nothing in it is invisible."""
    text = json.dumps(arguments, indent=2, ensure_ascii=False)
    exact = "".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text)
    if len(exact) > MAX_ARGUMENT_CHARS:
        raise Refusal(f"A person has to read these arguments, so keep them within {MAX_ARGUMENT_CHARS:,} characters.")
    if redact(exact) != exact:
        raise Refusal("The arguments hold what looks like a credential, which cannot be shown for approval.")
    return exact


def request(db: Session, ticket: Ticket, call: CallContent, timing: Timing) -> None:
    """Replaces a call that still waits, so that a correction cannot be approved as well as the original."""
    if any(db.get_one(Gate, row.gate_id).content == call for row in outbox.unsent_gated(db, ticket.id)):
        raise Refusal("This very call is approved and being made. You will be told its result.")
    for gate in gates.waiting(db, ticket.id):
        if gate.content == call:
            return
        if isinstance(gate.content, CallContent):
            gates.supersede_one(db, ticket, gate, "a new tool call was proposed")
            inbox.note(db, ticket, f"That replaced your earlier request to call {gate.content.name}.", wakes=False)
    gates.request_action(db, ticket, call, timing)


def report_result(db: Session, ticket: Ticket, call: CallContent, result: Result) -> None:
    files, shown = dict(result.files), head_and_tail(result.text, _SHOWN_CHARS)
    news = f"{call.name} was called, and {'reported an error' if result.failed else 'answered'}."
    if shown != result.text:
        whole = result.text.encode()
        path = f"mcp/{hashlib.sha256(whole).hexdigest()[:10]}.txt"
        files[path] = whole
        news += f" This is cut. Read or search the rest in $SCRATCH/{path}"
    inbox.add_files(db, ticket, files)
    inbox.note(db, ticket, f"{news}\n{quoted('data', shown, source=call.name)}", images=result.images)


def report_assumed(db: Session, ticket: Ticket, call: CallContent) -> None:
    inbox.note(db, ticket, f"The operator says that the call to {call.name} went through. Its result is lost.")


def report_not_made(db: Session, ticket: Ticket, call: CallContent, why: str) -> None:
    # The reason can quote the server.
    inbox.note(db, ticket, f"{call.name} was not called, and its approval has lapsed.\n{quoted('data', why)}")
