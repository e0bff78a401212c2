"""Opens a linked ticket that a worker finds it needs. The authority is that of a person's message, not the worker's."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.routing.dispatch import RoutingContext
from router.routing.handoff import pass_to_repository
from router.routing.linking import adopt, live_grant
from router.routing.lookups import with_facts
from router.rpc import RpcResult
from rules.facts import Facts
from rules.sources import GITHUB
from tickets.core import lifecycle, links
from tickets.core.links import MAX_LINKED, Linked, OpenLinked
from tickets.db.database import lock_name
from tickets.db.ledger import Refusal
from tickets.intake import subscriptions
from tickets.models.states import TicketState
from tickets.models.tables import InboxMessage, Ticket
from tickets.runs import inbox
from tickets.runs.quoting import quoted

_MAX_MESSAGES = 10


async def open_linked(router: RouterDeps, ticket: Ticket, asked: OpenLinked) -> RpcResult:
    facts: dict[str, str] = {}
    return RpcResult(
        await with_facts(router, facts, lambda: router.ledger.write(link_ticket, router, ticket, asked, facts), tries=1)
    )


def link_ticket(db: Session, router: RouterDeps, before: Ticket, asked: OpenLinked, facts: Facts) -> Linked:
    lock_name(db, before.thread)
    subscriptions.tickets_in(db, before.thread)  # locks them, in routing's order
    giver = lifecycle.lock(db, before.id)
    if (giver.state, giver.epoch) != (TicketState.RUNNING, before.epoch):
        raise Refusal("The turn that asked has ended.")
    repos = {each.repo.lower(): each for each in links.group(db, giver) if each.repo}
    if asked.repo in repos:
        return Linked(ticket=repos[asked.repo].name, is_new=False)
    if len(repos) >= MAX_LINKED:
        raise Refusal(f"One request reaches {MAX_LINKED} repositories at most.")
    requests = [
        RoutingContext(db, router, each, each.content, facts) for each in links.requests(db, giver) if each.content
    ]
    if not requests:
        raise Refusal("Only a request in this ticket's own thread can open another. Ask for one there.")
    if giver.source == GITHUB:
        return Linked(ticket="A ticket", is_new=pass_to_repository(requests, giver, asked))
    return Linked(ticket=_open_in_thread(requests[0], giver, asked).name, is_new=True)


def _open_in_thread(context: RoutingContext, giver: Ticket, asked: OpenLinked) -> Ticket:
    db = context.db
    if (grant := live_grant(context, asked.repo)) is None:
        who = context.router.policy.called(context.event.sender.login)
        raise Refusal(f"No live rule allows {who} that request in {asked.repo}.")
    ticket = context.open(grant, asked.repo, is_first=False)
    said = select(InboxMessage).where(InboxMessage.ticket_id == giver.id, InboxMessage.amends)
    for message in reversed(db.scalars(said.order_by(InboxMessage.seq.desc()).limit(_MAX_MESSAGES)).all()):
        if message.event_id and message.event_id > context.stored.id:
            inbox.append(db, ticket, message.text, wakes=False, amends=True)
    inbox.append(db, ticket, quoted("data", asked.note, what=f"a note from the worker of {giver.name}"), wakes=False)
    adopt(context, giver, ticket)
    return ticket
