"""A gate's request, with everything that its digest covers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.console.pages import diffs
from router.console.pages.diffs import DiffPage
from router.messages import approval, evidence
from router.messages.evidence import Summary
from router.messages.posts import SETUP_REQUEST
from tickets.approval import remarks
from tickets.models.records import ChangeContent, DeployContent, FileContent, SetupContent
from tickets.models.tables import Change, Gate, Remark, Ticket
from tickets.runs import artifacts

# How many characters of a diff or a file a page holds: among other requests, and alone.
IN_A_LIST, ALONE = 12_000, 48_000


@dataclass(frozen=True)
class Proposal:
    gate: Gate
    diff: DiffPage | None = None
    stat: str | None = None
    summary: str = ""  # what approving it will do, as Markdown
    text: str | None = None  # this page of a file
    number: int = 1
    pages: int = 1
    remarks: Sequence[Remark] = ()

    @cached_property
    def evidence(self) -> Summary | None:
        return evidence_of(self.gate)


def evidence_of(gate: Gate | None) -> Summary | None:
    return evidence.of_change(gate.content) if gate and isinstance(gate.content, ChangeContent) else None


def of_gates(db: Session, gates: Sequence[Gate], chars: int = IN_A_LIST, page: int = 1) -> list[Proposal]:
    ids = [gate.content.change_id for gate in gates if isinstance(gate.content, ChangeContent)]
    changes = {change.id: change for change in db.scalars(select(Change).where(Change.id.in_(ids)))} if ids else {}
    said = remarks.on(db, *gates)
    return [
        replace(_proposal(db, gate, changes, chars, page), remarks=[each for each in said if each.gate_id == gate.id])
        for gate in gates
    ]


def _proposal(db: Session, gate: Gate, changes: dict[int, Change], chars: int, page: int) -> Proposal:
    match gate.content:
        case ChangeContent(change_id=change_id):
            diff = diffs.page_of(changes[change_id].diff or "", page, chars)
            summary = _change_summary(gate.content, changes[change_id], db.get_one(Ticket, gate.ticket_id))
            return Proposal(gate, diff, changes[change_id].stat, summary, number=diff.number, pages=diff.pages)
        case SetupContent():
            diff = diffs.page_of(gate.content.diff, page, chars)
            return Proposal(gate, diff, summary=SETUP_REQUEST, number=diff.number, pages=diff.pages)
        case DeployContent():
            return Proposal(gate, summary=approval.deploy_summary(gate.content))
        case FileContent(artifact_id=artifact_id) if text := artifacts.as_text(artifacts.load(db, artifact_id).content):
            pages = -(-len(text) // chars)
            page = min(page, pages)
            return Proposal(gate, text=text[(page - 1) * chars : page * chars], number=page, pages=pages)
    return Proposal(gate)


def _change_summary(content: ChangeContent, change: Change, ticket: Ticket) -> str:
    where = f"{content.repo}{' (public)' if ticket.repo_is_public else ''}"
    push = f"In {where}, push {approval.push_summary(content, ticket.pull)}:"
    diff = change.diff or ""
    return "\n\n".join([*approval.remarks(content, diff), *approval.binary_warning(diff), push])
