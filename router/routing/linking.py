"""Opening the tickets of one request: one for each repository, under what the rules allow its sender there."""

from collections.abc import Sequence
from dataclasses import replace

from router.routing.dispatch import RoutingContext
from rules.decisions import Decision, Grant
from rules.events import Exposure, Place
from rules.facts import ExposureOf, known
from rules.linked_tickets import grant_in
from rules.repositories import may_read, names_in
from rules.routing import is_observed
from rules.scope import Scope
from rules.sources import GITHUB, is_chat
from tickets.approval import requesters
from tickets.core import lifecycle, links
from tickets.core.links import MAX_LINKED
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.tables import Ticket
from tickets.models.writes import Notice
from tickets.runs import inbox, mounts

_NO_REPOSITORY = "If the request needs a repository, pass it on with open_ticket. Ask if you cannot tell which."


def open_tickets(context: RoutingContext, grant: Grant, repos: Sequence[str]) -> None:
    if not repos:
        _open_for_research(context, grant)
    elif not is_chat(context.event.source) or grant.as_anyone:
        ticket = context.open(grant, repos[0])
        if context.event.passed_from:
            adopt(context, lifecycle.lock(context.db, context.event.passed_from), ticket)
    else:
        _open_each(context, grant, repos)


def live_grant(context: RoutingContext, repo: str) -> Grant | None:
    event, policy = context.event, context.router.policy
    grant = grant_in(event, repo, context.access())
    return (
        None if grant is None or is_observed(event, grant.rule.name, policy, events.live_since(context.db)) else grant
    )


def adopt(context: RoutingContext, giver: Ticket, ticket: Ticket) -> None:
    """For a ticket that gets a note from the worker of `giver`."""
    db = context.db
    ticket.read_outsider |= giver.read_outsider
    exposure = known(context.facts, ExposureOf(f"{GITHUB}:{giver.repo.lower()}")) if giver.repo else Exposure.PUBLIC
    mounts.inherit(db, ticket, giver, is_its_repo_private=exposure != Exposure.PUBLIC)
    for person in requesters.of(db, giver.id, None):  # the note passes on what any of them asked for
        requesters.add(db, ticket, person, is_requester=True)
    links.join(db, giver, [ticket])
    where = ticket.thread.removeprefix(f"{GITHUB}:") if ticket.source == GITHUB else ticket.repo
    text = f"Opened {ticket.name} in {where}, from {giver.name}."
    outbox.post_without_ticket(db, context.stored.rule, Notice(place=Place(thread=giver.thread), text=text))


def _open_for_research(context: RoutingContext, grant: Grant) -> None:
    ticket = context.open(replace(grant, scope=Scope.ANSWER), None)
    if grant.rule.repos and not grant.as_anyone:
        choices = ", ".join(grant.repos or grant.rule.repos)
        inbox.note(context.db, ticket, f"{_NO_REPOSITORY} The rule has: {choices}.", wakes=False)


def _open_each(context: RoutingContext, grant: Grant, repos: Sequence[str]) -> None:
    allowed = [(each, repo) for repo in repos if (each := live_grant(context, repo))]
    for each, repo in allowed[1:MAX_LINKED]:
        context.look_up_for(each, repo)
    tickets = [context.open(each, repo, is_first=not place) for place, (each, repo) in enumerate(allowed[:MAX_LINKED])]
    news = []
    if not tickets:
        events.conclude(context.db, context.stored, Decision.ANSWERED, "no live rule allows it in that repository")
    if len(tickets) > 1:
        links.join(context.db, tickets[0], tickets[1:])
        context.stored.reason += f"; linked: {', '.join(ticket.name for ticket in tickets)}"
        news.append(f"Opened {', '.join(map(links.label, tickets))}. To address only one, name it or its repository.")
    if beyond := [repo for _, repo in allowed[MAX_LINKED:]]:
        news.append(f"One request opens {MAX_LINKED} tickets at most. Ask again for {', '.join(beyond)}.")
    if refused := [repo for repo in _mentioned(context, grant, repos) if live_grant(context, repo) is None]:
        news.append(f"Nothing is started in {', '.join(refused)}, because no live rule allows you that.")
    if news:
        context.tell(" ".join(news))


def _mentioned(context: RoutingContext, grant: Grant, repos: Sequence[str]) -> list[str]:
    """A repository that can be mounted may be named only to be read."""
    named = (repo for repo in names_in(context.event.text) if repo in context.router.policy.known_repos)
    return list(dict.fromkeys([*repos, *(repo for repo in named if not may_read(grant.rule, repo))]))
