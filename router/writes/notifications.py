"""A digest or a reminder is worded when it is sent, so that it names nothing that has been decided meanwhile."""

from zoneinfo import ZoneInfo

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from adapters import clock
from router.dependencies import RouterDeps
from router.messages.attention import Links, digest_text, reminder_text
from router.messages.markdown import defuse
from router.writes.base import Entry, Wording
from router.writes.posts import ThreadHandler
from rules.events import Exposure
from tickets.core.visibility import Visibility
from tickets.models.tables import Ticket
from tickets.models.writes import Digest, Reminder
from tickets.reports import attention, daily_digest
from tickets.reports.attention_items import AttentionItem


class ReminderHandler(ThreadHandler[Reminder]):
    def why_needless(self, entry: Entry[Reminder]) -> str | None:
        if clock.now() >= entry.write.not_after:
            return "quiet hours, or another day, began before it could go"
        return None if _still_waiting(entry.db, entry.write) else "everything in it has been decided"

    def word(self, router: RouterDeps, entry: Entry[Reminder]) -> Wording:
        links = Links(router.site, entry.write.console)
        return Wording(defuse(reminder_text(_still_waiting(entry.db, entry.write), links)))


class DigestHandler(ThreadHandler[Digest]):
    def word(self, router: RouterDeps, entry: Entry[Digest]) -> Wording:
        return Wording(defuse(text_of(entry.db, entry.write, router.site)))


def text_of(db: Session, write: Digest, site: str) -> str:
    links = Links(site, write.console)
    visibility = _visibility_of(db, write)
    # A public ticket that has used a private tool has the tool's words in its questions and requests.
    discreet = select(Ticket.id).where(Ticket.exposure == Exposure.PUBLIC, Ticket.private_thread.is_not(None))
    shown, whole = daily_digest.since(db, write.since, visibility), daily_digest.since(db, write.since, limit=0)
    return digest_text(shown, whole, links, ZoneInfo(write.timezone), set(db.scalars(discreet)))


def _still_waiting(db: Session, reminder: Reminder) -> list[AttentionItem]:
    meant = {item_id for _, item_id in reminder.needs}
    return [item for item in attention.of_tickets(db, {number for number, _ in reminder.needs}) if item.id in meant]


def _visibility_of(db: Session, write: Digest) -> Visibility:
    """The channel itself, what the operator has opened to it, and repositories that have always been public."""
    exposures = select(Ticket.audience).group_by(Ticket.audience)
    public = exposures.having(func.count().filter((Ticket.exposure != Exposure.PUBLIC) | ~Ticket.repo_is_public) == 0)
    return Visibility(frozenset({write.place.audience, *write.shows, *db.scalars(public)}))
