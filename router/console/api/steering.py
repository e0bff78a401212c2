"""Asking for work, and deciding on it. Each action answers with the ticket as it then stands."""

import asyncio
import base64
import secrets
from collections.abc import Callable, Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Header, HTTPException, Request
from pydantic import BaseModel, Field

from router.console import asking
from router.console.rights import Rights, act, require_operator
from router.console.viewer import Routing, Viewing
from router.delivery import receipts
from rules.scope import Scope
from rules.validation import Repo
from tickets.admin import attachments, operator
from tickets.admin.attachments import AttachmentRefused, Attachments
from tickets.db.ledger import Refusal
from tickets.models.tables import Gate
from tickets.reports import json_output
from tickets.reports.json_output import Report

routes = APIRouter(tags=["steering"])


class File(BaseModel, extra="forbid"):
    name: str = Field(max_length=1000)
    content: str = Field(description="In base64.")


Files = Annotated[
    list[File],
    Field(max_length=attachments.MAX_FILES, description="Files, each as its `name` and its `content` in base64."),
]


class Question(BaseModel, extra="forbid"):
    text: str
    repo: Repo | Literal[""] | None = Field(None, description="`owner/name` on GitHub. For a local folder, use `ask`.")
    scope: Scope = Scope.ANSWER
    attachments: Files = []


class Decision(BaseModel, extra="forbid"):
    digest: str = Field(pattern="^[0-9a-fA-F]{12}$", description="The digest of the request that was read.")


class Approval(Decision, extra="forbid"):
    seen: int = Field(0, ge=0, description="The `id` of the last of the request's `remarks` that was read.")


class Rejection(Decision, extra="forbid"):
    reason: str = ""
    attachments: Files = []


class Message(BaseModel, extra="forbid"):
    text: str
    scope: Scope | Literal[""] | None = Field(None, description="Asks for more than the ticket may do now.")
    attachments: Files = []


class Resumption(BaseModel, extra="forbid"):
    unknown_write: Literal["resend", "assume_sent"] | None = None


@routes.post("/tickets", status_code=201)
async def ask(
    question: Question,
    request: Request,
    router: Routing,
    viewer: Viewing,
    idempotency_key: Annotated[str | None, Header(max_length=200)] = None,
) -> dict[str, str]:
    """Opens a ticket. The same `Idempotency-Key` again gives the same answer, and opens nothing."""
    if why := request.app.state.cannot_work:
        raise HTTPException(409, f"Nothing was started, because {why}.")
    operator.check_message(question.text)
    key, attached = idempotency_key or secrets.token_hex(12), await _attached(question.attachments)
    asked = asking.ConsoleRequest(question.text, question.repo or None, question.scope, key, attached)
    return {"id": await asking.ask(router, viewer, asked)}


@routes.post("/tickets/{ticket}/approve")
async def approve(ticket: str, approval: Approval, router: Routing, viewer: Viewing) -> Report:
    """Approves the request that has this digest, and answers with the ticket."""

    def action(rights: Rights) -> tuple[Gate | Refusal, Report]:
        rights.require_approver(operator.named_gate(rights.db, rights.ticket, approval.digest), is_approving=True)
        outcome = operator.approve_gate(
            rights.db, rights.ticket.id, approval.digest, rights.acting_as, seen=approval.seen
        )
        return outcome, json_output.ticket_report(rights.db, rights.ticket)

    outcome, report = await act(router, viewer, ticket, action)
    if isinstance(outcome, Refusal):
        raise outcome
    return report


@routes.post("/tickets/{ticket}/reject")
async def reject(ticket: str, rejection: Rejection, router: Routing, viewer: Viewing) -> Report:
    """Sends the request that has this digest back to the worker."""
    operator.check_message(rejection.reason, may_be_empty=True)
    attached = await _attached(rejection.attachments)

    def action(rights: Rights) -> None:
        rights.require_approver(operator.named_gate(rights.db, rights.ticket, rejection.digest), is_approving=False)
        operator.reject_gate(
            rights.db, rights.ticket.id, rejection.digest, rejection.reason, rights.acting_as, attached=attached
        )

    return await _steer(router, viewer, ticket, action)


@routes.post("/tickets/{ticket}/reply")
async def reply(ticket: str, message: Message, router: Routing, viewer: Viewing) -> Report:
    """Sends the worker a message, or answers its question. A done ticket reopens."""
    operator.check_message(message.text, may_be_empty=True)
    attached = await _attached(message.attachments)

    def action(rights: Rights) -> None:
        rule, access = rights.require_live(message.text), rights.access
        may_order = rule is None or (access.repo is not None and access.may_ask(rule))
        rights.ticket.read_outsider |= rule is not None and access.is_outsider(rule)
        terms = (rights.policy, router.budgets.ticket, rights.acting_as)
        operator.reply_to_ticket(
            rights.db,
            rights.ticket.id,
            message.text,
            *terms,
            may_order=may_order,
            scope=message.scope or None,
            attached=attached,
        )

    return await _steer(router, viewer, ticket, action)


@routes.post("/tickets/{ticket}/stop")
async def stop(ticket: str, router: Routing, viewer: Viewing) -> Report:
    """Stops the ticket's work, and withdraws its open requests."""

    def action(rights: Rights) -> None:
        if not rights.is_requester:
            rights.require_say()
        operator.stop_ticket(rights.db, rights.ticket.id, rights.acting_as)

    return await _steer(router, viewer, ticket, action)


@routes.post("/tickets/{ticket}/resume")
async def resume(ticket: str, router: Routing, viewer: Viewing, resumption: Resumption | None = None) -> Report:
    """Only the operator can say what became of a write whose outcome is unknown."""

    def action(rights: Rights) -> None:
        rights.require_live()
        if resumption and resumption.unknown_write:
            require_operator(viewer, "settle a write whose outcome is unknown")
            receipts.settle_unknown(rights.db, rights.ticket.id, resend=resumption.unknown_write == "resend")
        operator.resume_ticket(rights.db, rights.ticket.id, rights.acting_as)

    return await _steer(router, viewer, ticket, action)


async def _attached(files: Sequence[File]) -> Attachments:
    return await asyncio.to_thread(lambda: attachments.checked([(file.name, _content_of(file)) for file in files]))


def _content_of(file: File) -> bytes:
    try:
        return base64.b64decode("".join(file.content.split()), validate=True)  # the `base64` command wraps its lines
    except ValueError:
        raise AttachmentRefused(f"the content of {attachments.shown_name(file.name)} is not base64") from None


async def _steer(router: Routing, viewer: Viewing, ticket: str, action: Callable[[Rights], None]) -> Report:
    def reported(rights: Rights) -> Report:
        action(rights)
        return json_output.ticket_report(rights.db, rights.ticket)

    return await act(router, viewer, ticket, reported)
