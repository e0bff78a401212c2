"""Opens a linked ticket that a worker finds it needs. The authority is that of a person's message, not the worker's."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.context import Router
from router.inquiries import Found
from router.routing.acting import Acting
from router.routing.linking import live_grant
from router.routing.lookups import with_facts
from rules.events import GITHUB, SLACK, Exposure
from rules.facts import ExposureOf, Facts, known
from tickets import inbox, lifecycle, links, mandates, other_repos, outbox, threads
from tickets.database import lock_name
from tickets.ledger import Refusal
from tickets.links import MAX_LINKED, Linked, OpenLinked
from tickets.quoting import quoted
from tickets.schema import InboxMessage, StoredEvent, Ticket
from tickets.states import TicketState
from tickets.writes import Notice

_MAX_MESSAGES = 10


async def open_linked(router: Router, ticket: Ticket, asked: OpenLinked) -> Found:
    facts: dict[str, str] = {}
    return Found(
        await with_facts(router, facts, lambda: router.ledger.write(link_ticket, router, ticket, asked, facts), tries=1)
    )


def link_ticket(db: Session, router: Router, before: Ticket, asked: OpenLinked, facts: Facts) -> Linked:
    lock_name(db, before.thread)
    threads.tickets_in(db, before.thread)  # locks them, in routing's order
    giver = lifecycle.lock(db, before.id)
    if (giver.state, giver.epoch) != (TicketState.RUNNING, before.epoch):
        raise Refusal("The turn that asked has ended.")
    repos = {each.repo: each for each in links.group(db, giver) if each.repo}
    if asked.repo in repos:
        return Linked(ticket=repos[asked.repo].name, is_new=False)
    if len(repos) >= MAX_LINKED:
        raise Refusal(f"One request reaches {MAX_LINKED} repositories at most.")
    stored = _request(db, giver)
    assert stored.content
    acting = Acting(db, router, stored, stored.content, facts)
    if (grant := live_grant(acting, asked.repo)) is None:
        raise Refusal(f"No live rule allows {router.policy.called(stored.sender or '')} that request in {asked.repo}.")
    ticket = acting.open(grant, asked.repo, is_first=False)
    _hand_over(acting, giver, ticket, asked.note)
    links.join(db, giver, [ticket])
    outbox.post(db, ticket, Notice(place=acting.event.place, text=f"Opened {links.label(ticket)}, from {giver.name}."))
    return Linked(ticket=ticket.name, is_new=True)


def _request(db: Session, giver: Ticket) -> StoredEvent:
    """The mandate's, unless somebody else has spoken since, who must not borrow the requester's rights."""
    numbers = (mandates.governing(db, giver.id).event_id, inbox.last_request(db, giver.id))
    first, last = (db.get(StoredEvent, number) if number else None for number in numbers)
    stored = last if first is None or (last and last.sender != first.sender) else first
    if stored is None or stored.content is None or (stored.source, stored.thread) != (SLACK, giver.thread):
        raise Refusal("Only a request in this ticket's own Slack thread can open another. Ask for one there.")
    return stored


def _hand_over(acting: Acting, giver: Ticket, ticket: Ticket, note: str) -> None:
    """The note can hold anything that its writer has read, so the new ticket counts as having read it too."""
    db = acting.db
    said = select(InboxMessage).where(InboxMessage.ticket_id == giver.id, InboxMessage.amends)
    for message in reversed(db.scalars(said.order_by(InboxMessage.seq.desc()).limit(_MAX_MESSAGES)).all()):
        if message.event_id and message.event_id > acting.stored.id:
            inbox.append(db, ticket, message.text, wakes=False, amends=True)
    inbox.append(db, ticket, quoted("data", note, what=f"a note from the worker of {giver.name}"), wakes=False)
    ticket.read_outsider |= giver.read_outsider
    ticket.confided_in = ticket.confided_in or giver.confided_in
    private = other_repos.private_readings(db, giver.id)
    if giver.repo and known(acting.facts, ExposureOf(own := f"{GITHUB}:{giver.repo}")) != Exposure.PUBLIC:
        private.append(own)
    for audience in private:
        other_repos.note_private(db, ticket, audience)
