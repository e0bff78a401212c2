"""Approval requests as cards. A long diff or file is cut into pages."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.console.pages import diffs
from router.console.pages.diffs import DiffPage
from router.messages import approval
from router.messages.approval import ApprovalRequest
from tickets.models.records import ChangeContent
from tickets.models.tables import Gate
from tickets.reports.attention_items import AttentionItem

# How many characters of a diff or a file a page holds: among other requests, and alone.
_IN_A_LIST, _ALONE = 12_000, 48_000


@dataclass(frozen=True)
class Card:
    request: ApprovalRequest
    diff: DiffPage | None = None
    text: str | None = None  # this page of it
    number: int = 1
    pages: int = 1

    @property
    def effect(self) -> str:
        """As Markdown."""
        request, content = self.request, self.request.gate.content
        if not isinstance(content, ChangeContent):
            return request.effect
        push = f"In {content.repo}{' (public)' if request.repo_is_public else ''}, push {request.effect}:"
        return "\n\n".join([*request.notes, *request.diff_warnings, push])


def card_of(db: Session, gate: Gate, page: int = 1) -> Card:
    return _card(approval.of_gate(db, gate), _ALONE, page)


def with_cards(db: Session, items: Sequence[AttentionItem]) -> list[tuple[AttentionItem, Card | None]]:
    """Each thing that waits for a person, and its card if it is an approval request."""
    gates = db.scalars(select(Gate).where(Gate.id.in_([item.gate_id for item in items if item.gate_id]))).all()
    cards: dict[int | None, Card] = {each.gate.id: _card(each, _IN_A_LIST, 1) for each in approval.of_gates(db, gates)}
    return [(item, cards.get(item.gate_id)) for item in items]


def _card(request: ApprovalRequest, chars: int, page: int) -> Card:
    if request.diff is not None:
        diff = diffs.page_of(request.diff, page, chars)
        return Card(request, diff, number=diff.number, pages=diff.pages)
    if request.file and (text := request.text):
        pages = -(-len(text) // chars)
        page = min(page, pages)
        return Card(request, text=text[(page - 1) * chars : page * chars], number=page, pages=pages)
    return Card(request, text=request.text)
