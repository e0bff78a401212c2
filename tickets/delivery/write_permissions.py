"""Whether a ticket may review, label, assign or open an issue. Asked in the tool, and again just before sending."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from rules.events import Place
from rules.policy import Policy, Rule
from rules.repositories import covers_repo
from rules.sources import GITHUB
from rules.write_permissions import NO_WRITES, Writes
from tickets.approval import gates
from tickets.core import audit, mandates
from tickets.db.ledger import Refusal
from tickets.delivery import outbox
from tickets.models.records import ReplyContent
from tickets.models.repo_writes import RepoWrite, Review
from tickets.models.settings import Timing
from tickets.models.states import UNSENT, WriteState
from tickets.models.tables import Mandate, Outgoing, Ticket

IN_EFFECT = (*UNSENT, WriteState.SENT, WriteState.FAILED)  # a failed one goes after a resume


def is_on_github(ticket: Ticket) -> bool:
    return ticket.repo is not None and not outbox.is_local(ticket.repo)


def own_number(ticket: Ticket) -> int | None:
    """The issue or pull request that it was opened on."""
    return int(ticket.thread.rpartition("#")[2]) if ticket.source == GITHUB else None


def may_choose_issue(ticket: Ticket, mandate: Mandate, policy: Policy) -> bool:
    """Whether it may pick its issue. One that an issue opened may not, or that issue's text could pick for it."""
    return ticket.source != GITHUB or any(each.name == mandate.rule for each in policy.schedules)


def allowed(ticket: Ticket, mandate: Mandate, policy: Policy) -> Writes:
    """What the mandate was given, less what its rule has lost since."""
    rule = _todays(ticket, mandate.rule, policy)
    return mandate.writes.within(rule.writes) if rule and mandate.writes else NO_WRITES


def may_review_as_reply(ticket: Ticket, rule_name: str | None, policy: Policy) -> bool:
    """On the pull request where a person asked, a review that only comments is a reply in another form."""
    rule = _todays(ticket, rule_name, policy)
    return ticket.origin_pull is not None and rule is not None and (rule.prompt is None or rule.mention)


def place_for(ticket: Ticket, number: int | None) -> Place:
    if number := number or own_number(ticket):
        return Place(thread=f"{GITHUB}:{ticket.repo}#{number}".lower())
    raise Refusal("Say which issue or pull request, in `number`.")


def why_barred(ticket: Ticket, write: RepoWrite, rule_name: str | None, policy: Policy) -> str | None:
    """By today's rule alone. The mandate was asked when the write was queued."""
    rule = _todays(ticket, rule_name, policy)
    return _beyond(rule.writes if rule else NO_WRITES, ticket, write, rule_name, policy)


def request(db: Session, ticket: Ticket, write: RepoWrite, policy: Policy, timing: Timing) -> None:
    """Queues it, or asks for approval if the ticket has read something private. Raises Refusal."""
    mandate = mandates.governing(db, ticket.id)
    if why := _beyond(allowed(ticket, mandate, policy), ticket, write, mandate.rule, policy):
        raise Refusal(f"Nothing was done: {why}.")
    is_elsewhere = write.place.is_thread and write.place != Place(thread=ticket.thread)
    if is_elsewhere and not may_choose_issue(ticket, mandate, policy):
        raise Refusal(f"This ticket may do that only on #{own_number(ticket)}.")
    if write in under_way(db, ticket):
        raise Refusal(f"This very {write.noun} is done already, or on its way.")
    if _count(db, ticket, type(write)) >= (limit := write.max_per_ticket):
        raise Refusal(f"A ticket gets {limit} of these, and this one has had them. Say what is left undone.")
    audit.record(db, ticket, audit.WORKER, f"{write.kind}.requested", where=write.place.thread)
    if ticket.could_leak:
        gates.request_action(db, ticket, ReplyContent(place=write.place, text=write.words, write=write), timing)
    else:
        outbox.post(db, ticket, write)


def under_way(db: Session, ticket: Ticket) -> list[RepoWrite]:
    """Those that are sent, queued or waiting for approval."""
    held = (gate.content.write for gate in gates.waiting(db, ticket.id) if isinstance(gate.content, ReplyContent))
    queued = (row.write for row in outbox.of_ticket(db, ticket.id, *IN_EFFECT))
    return [write for write in (*queued, *held) if isinstance(write, RepoWrite)]


def made_in(db: Session, thread: str, kind: str, states: tuple[WriteState, ...] = IN_EFFECT) -> list[Outgoing]:
    """By any ticket, oldest first."""
    rows = select(Outgoing).where(Outgoing.destination == thread, Outgoing.state.in_(states), Outgoing.kind == kind)
    return list(db.scalars(rows.order_by(Outgoing.id)))


def _count(db: Session, ticket: Ticket, shape: type[RepoWrite]) -> int:
    """Refused and rejected ones count too, so that trying again has an end."""
    asked = (gate.content.write for gate in gates.history(db, ticket.id) if isinstance(gate.content, ReplyContent))
    queued = (row.write for row in outbox.of_ticket(db, ticket.id) if row.gate_id is None)
    return sum(isinstance(write, shape) for write in (*asked, *queued))


def _todays(ticket: Ticket, name: str | None, policy: Policy) -> Rule | None:
    rule = policy.allowing_rule(name)
    if rule is None or not (ticket.repo and is_on_github(ticket)):
        return None
    return rule if covers_repo(rule, ticket.repo) else None


def _beyond(writes: Writes, ticket: Ticket, write: RepoWrite, rule_name: str | None, policy: Policy) -> str | None:
    is_at_home = isinstance(write, Review) and write.place.thread == ticket.thread
    return None if is_at_home and may_review_as_reply(ticket, rule_name, policy) else write.why_beyond(writes)
