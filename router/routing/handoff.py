"""Passing a request on GitHub to another repository. It arrives there as an event, and gets an issue for its thread."""

from dataclasses import replace

from sqlalchemy import select

from adapters.redaction import redact
from router.routing.dispatch import RoutingContext
from router.routing.linking import live_grant
from rules.events import Event, Exposure, Form, Place
from rules.facts import ExposureOf, known
from rules.repositories import names_in
from rules.sources import GITHUB
from tickets.core.links import MAX_LINKED, OpenLinked
from tickets.db.ledger import Refusal
from tickets.intake import events
from tickets.intake.events import Arrival
from tickets.models.tables import StoredEvent, Ticket


def pass_to_repository(requests: list[RoutingContext], giver: Ticket, asked: OpenLinked) -> bool:
    """Returns false if it has been passed there already."""
    # The thread may be public, so only a person's own words may bring another repository into it.
    context = next((each for each in requests if asked.repo in names_in(each.event.text)), None)
    if context is None:
        raise Refusal(f"The request does not name {asked.repo}. Ask the requester to, if work there is wanted.")
    prefix = f"passed:{giver.key}:"
    passed = select(StoredEvent.delivery_id).where(StoredEvent.source == GITHUB, StoredEvent.key.startswith(prefix))
    if (key := prefix + asked.repo) in (earlier := context.db.scalars(passed).all()):
        return False
    if len(earlier) + 1 >= MAX_LINKED:
        raise Refusal(f"One request reaches {MAX_LINKED} repositories at most.")
    event = _arriving(context.event, giver, asked, key)
    grant = live_grant(replace(context, event=event), asked.repo)
    if grant is None or grant.rule.prompt is not None:
        raise Refusal(f"No live rule allows {event.sender.login} that request in {asked.repo}.")
    if giver.private_thread or (_is_public(context, asked.repo) and not _is_public(context, giver.repo or "")):
        raise Refusal(f"This ticket has read private text, which must not go there. Ask in {asked.repo} itself.")
    events.store_events(context.db, [Arrival(GITHUB, key, event.kind, b"", event, event.sender.login)])
    return True


def _arriving(event: Event, giver: Ticket, asked: OpenLinked, key: str) -> Event:
    about = f"{event.subject.title}\n\n{event.subject.body}" if event.subject else ""
    origin = f"Asked in {giver.thread.removeprefix(f'{GITHUB}:')}: {about}"
    there = {
        "key": key,
        "form": Form.MESSAGE,
        "repo": asked.repo,
        "place": Place(thread=f"{GITHUB}:{asked.repo}"),
        "context": redact(f"A note from the worker of {giver.name}: {asked.note}\n\n{origin}"),
        "passed_from": giver.id,
    }
    return event.model_copy(update=there | dict.fromkeys(("subject", "exposure", "anchor")) | {"is_review": False})


def _is_public(context: RoutingContext, repo: str) -> bool:
    return known(context.facts, ExposureOf(f"{GITHUB}:{repo.lower()}")) == Exposure.PUBLIC
