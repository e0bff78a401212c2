"""What to check when a link never arrived."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.explain.links import DeliveryId, EventId, MessageLink, Target, ThreadLink, TicketId
from router.explain.lookup import may_be_forgotten
from rules.events import Place
from rules.policy import Action, Policy
from rules.repositories import covers_repo
from rules.sources import GITHUB, SLACK
from rules.validation import ANY_DM
from tickets.core.visibility import Visibility
from tickets.models.tables import PeriodicTask, StoredEvent


def summary(db: Session, target: Target, visibility: Visibility) -> str:
    """The same for what is hidden as for what does not exist."""
    hidden = "" if visibility.audiences is None else ", or it is not yours to see"
    match target:
        case EventId(number):
            return f"There is no event E-{number}{hidden}."
        case TicketId(number):
            return f"There is no ticket T-{number}{hidden}."
        case DeliveryId():
            return f"No delivery has this id{hidden}."
        case ThreadLink():
            return f"Nothing about this {target.noun} reached Signalbox{hidden}."
        case MessageLink() if may_be_forgotten(db, target, visibility):
            return (
                f"This {target.noun} never reached Signalbox as an event{hidden}. "
                "A delivery that was none, such as a deletion, is not found once retention has removed its payload."
            )
        case MessageLink():
            return f"This {target.noun} never reached Signalbox{hidden}."


def checks(db: Session, target: Target, policy: Policy, visibility: Visibility) -> list[str]:
    match target:
        case EventId():
            return ["`signalbox events` lists the events."]
        case TicketId():
            return ["`signalbox tickets` lists the tickets."]
        case DeliveryId():
            return ["Give a link, an id such as E-1 or T-1, GitHub's X-GitHub-Delivery, or Slack's event_id."]
    place = Place(thread=target.thread)
    seen = _what_the_ledger_shows(db, place, policy, visibility) if visibility.covers(place.audience) else ()
    return [*seen, *_usual_causes(target, place), "`signalbox doctor` tests the connection and the subscriptions."]


def _what_the_ledger_shows(db: Session, place: Place, policy: Policy, visibility: Visibility) -> Iterator[str]:
    name = place.audience.partition(":")[2]
    there = Visibility(frozenset({place.audience})).events
    last = db.scalar(select(StoredEvent).where(there).order_by(StoredEvent.id.desc()).limit(1))
    if last:
        yield f"The last event from {name} is {last.name}, which arrived at {last.received_at:%Y-%m-%d %H:%M} UTC."
    else:
        yield f"Nothing at all has arrived from {name}."
    if not _is_covered(policy, place.source, name):
        yield f"No rule covers {name}, so it is not polled or caught up on, and what arrives from it is dropped."
    for feed in db.scalars(select(PeriodicTask).where(PeriodicTask.name.in_((place.source, place.audience)))):
        if feed.error and visibility.covers(feed.name):
            yield f"Reading {feed.name} fails: {feed.error}"
        elif feed.name == place.audience:
            period = f"{feed.started_at:%Y-%m-%d %H:%M} to {feed.read_until:%Y-%m-%d %H:%M} UTC"
            yield f"{name} has been read from {period}. Anything older is never read."


def _is_covered(policy: Policy, source: str, name: str) -> bool:
    rules = [rule for rule in policy.rules if rule.action is not Action.DROP and rule.applies_to(source)]
    if source == GITHUB:
        return name in policy.known_repos or any(covers_repo(rule, name) for rule in rules)
    names = {name, *([ANY_DM] if name.startswith("D") else [])}
    return any(rule.channels is None or names & set(rule.channels) for rule in rules)


def _usual_causes(link: ThreadLink | MessageLink, place: Place) -> Iterator[str]:
    if place.source == SLACK:
        yield "Is the app in that channel? Slack sends nothing from the others; /invite it there."
        yield "Was the daemon down for longer than timing.catch_up_hours? Older messages are not fetched."
        return
    kind = f" to {link.webhook} events" if isinstance(link, MessageLink) else " to these events"
    yield f"Is the App or webhook installed on that repository, and subscribed{kind}?"
    yield 'Under its "Recent deliveries" on GitHub, 401 means a wrong secret. GitHub retries only if asked.'
    if isinstance(link, MessageLink) and link.webhook != "issue_comment":
        yield "Was the review submitted? GitHub sends nothing while it is pending."
