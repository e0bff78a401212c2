"""A ticket's story: what people and the agent said, among what the audit trail records."""

import html
import re
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters.llm.messages import Image
from router.console.pages.paging import Page, Window
from tickets.models.states import WriteState
from tickets.models.tables import AuditEntry, InboxMessage, Outgoing, Ticket
from tickets.models.writes import Notice, Say
from tickets.runs.images import path_of

# The messages themselves say as much.
_UNTOLD = ("message.delivered", "reply.written", "question.asked", "ticket.waiting", "ticket.opened", "file.attached")
_DEEDS = {
    "mandate.added": ("gave a mandate", "calm"),
    "checkout.fetched": ("fetched the repository", "calm"),
    "change.proposed": ("proposed a change", "calm"),
    "setup.ran": ("ran set-up", "calm"),
    "setup.reused": ("reused an earlier set-up", "calm"),
    "setup.failed": ("saw set-up fail", "bad"),
    "checks.started": ("started the checks", "calm"),
    "checks.returned": ("sent the change back to the agent, because its checks failed", "warn"),
    "deploy.requested": ("asked to deploy", "calm"),
    "gate.requested": ("asked for approval of the {gate}", "warn"),
    "gate.waived": ("passed the {gate}, which needs no approval", "calm"),
    "gate.approved": ("approved the {gate}", "good"),
    "gate.rejected": ("rejected the {gate}", "bad"),
    "gate.superseded": ("marked the {gate} as superseded", "calm"),
    "gate.expired": ("let the request for the {gate} expire", "bad"),
    "push.sent": ("pushed the change", "good"),
    "pull_request.sent": ("wrote the pull request", "good"),
    "merge.sent": ("merged the pull request", "good"),
    "ready_mark.sent": ("marked the draft as ready", "good"),
    "queue_entry.sent": ("added the pull request to the merge queue", "good"),
    "dispatch.sent": ("started the deploy", "good"),
    "deployment.sent": ("started the deploy", "good"),
    "review.sent": ("posted a review", "good"),
    "labelling.sent": ("added labels", "good"),
    "command.refused": ("gave a command that was refused", "warn"),
    "pull.merged": ("merged the pull request", "good"),
    "pull.closed": ("closed the pull request", "calm"),
    "checks.failed": ("saw checks fail", "bad"),
    "write.failed": ("could not send a write", "bad"),
    "turn.failed": ("met an error", "bad"),
    "tasks.delegated": ("started sub-agents", "calm"),
    "artifact.stored": ("made a file", "calm"),
    "images.missed": ("could not show the images to its model", "warn"),
    "ticket.parked": ("parked the ticket", "bad"),
    "ticket.failed": ("gave the ticket up", "bad"),
    "ticket.cancelled": ("stopped the ticket", "bad"),
    "ticket.resumed": ("resumed the ticket", "busy"),
    "ticket.done": ("finished the ticket", "good"),
}
_QUOTED = re.compile(r"<(request|message|task)([^>\n]*)>\n(.*?)\n</\1>", re.DOTALL)
_FILE = re.compile(r'^<data what="an attached file" name="([^"]*)"', re.MULTILINE)
_IMAGE = re.compile(r'^<data what="an attached image"[^>\n]* author="([^"]*)">\n\$SCRATCH/(.+)', re.MULTILINE)
_AUTHOR = re.compile(r' author="([^"]*)"')


@dataclass(frozen=True)
class Entry:
    key: str
    at: datetime
    who: str | None  # none: the agent
    words: str | None = None  # of a message
    deed: str = ""
    tone: str = "calm"
    details: dict[str, str] = field(default_factory=dict)
    images: tuple[Image, ...] = ()
    files: tuple[str, ...] = ()  # the names of what else is attached


def newest(db: Session, ticket: Ticket, window: Window) -> Page[Entry]:
    """Page 1 is the newest, and each page reads oldest first."""
    trail = select(AuditEntry).where(AuditEntry.ticket_id == ticket.id, AuditEntry.action.not_in(_UNTOLD))
    heard = select(InboxMessage).where(InboxMessage.ticket_id == ticket.id, InboxMessage.text.startswith("<"))
    said = select(Outgoing).where(Outgoing.ticket_id == ticket.id, Outgoing.kind.in_(("reply", "notice")))
    entries = [
        *map(_deed, db.scalars(trail.order_by(AuditEntry.id.desc()).limit(window.stop))),
        *map(_heard, db.scalars(heard.order_by(InboxMessage.seq.desc()).limit(window.stop))),
        *map(_said, db.scalars(said.order_by(Outgoing.id.desc()).limit(window.stop))),
    ]
    page = window.page(sorted(entries, key=lambda entry: entry.at, reverse=True)[window.start : window.stop])
    return Page(page.rows[::-1], page.number, page.has_more)


def _deed(entry: AuditEntry) -> Entry:
    details = dict(entry.details)
    deed, tone = _DEEDS.get(entry.action, (f"· {re.sub('[._]', ' ', entry.action)}", "calm"))
    if "{gate}" in deed:
        deed = deed.format(gate=details.pop("gate", "request"))
    who = None if entry.actor in ("router", "worker") else entry.actor
    return Entry(f"audit-{entry.id}", entry.at, who, deed=deed, tone=tone, details=details)


def _heard(message: InboxMessage) -> Entry:
    """Without the marks that told the model whose words these are."""
    quoted = _QUOTED.match(message.text)
    author = quoted and _AUTHOR.search(quoted[2])
    who = html.unescape(author[1]) if author else "a rule" if quoted else "context"
    words, files = quoted[3] if quoted else message.text, tuple(map(html.unescape, _FILE.findall(message.text)))
    return Entry(f"inbox-{message.seq}", message.created_at, who, words, images=_images(message, who), files=files)


def _images(message: InboxMessage, who: str) -> tuple[Image, ...]:
    """A request also brings the images of its issue, which someone else may have written."""
    authors = {path: html.unescape(author) for author, path in _IMAGE.findall(message.text)}
    found = ((image, authors.get(path_of(image), who)) for image in message.images or ())
    return tuple(
        image if author == who else image.model_copy(update={"name": f"{image.name}, from {author}"})
        for image, author in found
    )


def _said(row: Outgoing) -> Entry:
    assert isinstance(row.write, Say | Notice)
    fate = "" if row.state is WriteState.SENT else f"not delivered: {row.error or row.state}"
    is_on_its_way = row.state in (WriteState.PENDING, WriteState.SENDING) and not row.error
    return Entry(f"write-{row.id}", row.created_at, None, row.write.text, "not sent yet" if is_on_its_way else fate)
