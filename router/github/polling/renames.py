"""A new title leaves no revision, and anyone with triage rights can write one. The list of events says who did."""

from collections.abc import Sequence

from adapters.text import storable
from router.github.payloads import User, actor_of
from router.github.polling.lists import Item
from rules.events import Event
from rules.text.mentions import mentions


def as_asked(event: Event, before: Event | None, happenings: Sequence[Item], name: str) -> Event | None:
    """With the title that its asker saw, or from whoever put the mention in the title. None if nobody can say who."""
    subject = event.subject
    if subject is None or not event.kind.endswith(".opened") or (before and mentions(before.text, name)):
        return event
    renames = [each for each in happenings if each["event"] == "renamed" and _number(each) == subject.number]
    if not mentions(event.text, name):
        return event
    first_title = renames[0]["rename"]["from"] if renames else subject.title
    if mentions(subject.body, name) or (before is None and mentions(first_title, name)):
        return _titled(event, first_title)
    adding = next((each for each in renames if mentions(each["rename"]["to"], name)), None)
    if adding is None or not adding.get("actor") or mentions(adding["rename"]["from"], name):
        return None
    sender = actor_of(User.model_validate(adding["actor"]))
    asked = {"sender": sender, "author": None if sender == event.sender else event.sender}
    return _titled(event, adding["rename"]["to"]).model_copy(update=asked)


def _number(happening: Item) -> int | None:
    return int(happening["issue"]["number"]) if happening.get("issue") else None


def _titled(event: Event, title: str) -> Event:
    assert event.subject
    subject = event.subject.model_copy(update={"title": storable(title)})
    return event.model_copy(update={"subject": subject, "text": f"{subject.title}\n\n{subject.body}".strip()})
