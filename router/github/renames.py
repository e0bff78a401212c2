"""Noticing that a repository was renamed or transferred. Deliveries come late, so only GitHub's answer is believed."""

from collections.abc import Collection

import structlog
from sqlalchemy.orm import Session

from router.failures import Refused
from router.github.dependencies import GitHubDeps
from rules.events import Event
from rules.facts import Facts, NameOf, known
from rules.renames import github_id, moved_event
from tickets.core import repositories
from tickets.core.repositories import LOST
from tickets.delivery import outbox

log = structlog.get_logger()


async def follow(router: GitHubDeps, name: str | None, number: int | None = None) -> bool:
    """Finds out what has become of a name, and of the repository with that id. Returns whether the ledger changed."""
    if name is None or outbox.is_local(name) or router.connection is None:
        return False
    name, github = name.lower(), router.github
    try:
        found = None if name.startswith(LOST) else await github.get(name)
    except Refused:
        found = None
    names = {found["id"]: found["full_name"].lower()} if found else {}
    before = await router.ledger.read(repositories.current, [*names, *([number] if number else [])], [name])
    if elsewhere := set(before.values()) - names.keys():
        listed = await _listed(router)
        names = {each: listed[each] for each in elsewhere if each in listed} | names
    is_redirected = found is not None and name not in names.values()
    is_new_redirect = is_redirected and not await router.ledger.read(repositories.is_former, name)
    is_news = is_new_redirect or any(before.get(each) != key for key, each in names.items())
    if is_news:
        await router.ledger.write(note_names, names, name, found["id"] if found else None)
    await router.ledger.read(repositories.refresh, router.live_config)
    after = await router.ledger.read(repositories.current, list(before.values()), []) if is_news else before
    is_moved = not before.items() <= after.items() or is_new_redirect
    if is_moved:
        github.forget_token(name)  # an App's is for the repository that had the name
        log.info("repository.renamed", old=name, now=", ".join(names.values()))
    return is_moved


def note_names(db: Session, names: dict[int, str], asked_for: str, answered: int | None) -> None:
    for number, name in names.items():
        repositories.note(db, number, name, was=asked_for if number == answered else None)


async def _listed(router: GitHubDeps) -> dict[int, str]:
    try:
        return await router.github.names_by_id()
    except Refused:
        return {}


def in_doubt(db: Session, events: Collection[Event]) -> list[Event]:
    """Those whose repository the ledger knows by another name, or whose name it knows as another repository's."""
    said = [(each, number, (each.repo or "").lower()) for each in events if (number := github_id(each))]
    ids = repositories.current(db, {number for _, number, _ in said}, {name for *_, name in said}) if said else {}
    for _, number, name in said:
        if name not in ids and number not in ids.values():
            repositories.note_first(db, number, name)
            ids[name] = number
    return [each for each, number, name in said if ids.get(name) != number or list(ids.values()).count(number) > 1]


def under_current_name(db: Session, event: Event, facts: Facts) -> Event:
    """Raises FactNeeded, whose look-up moves the tickets."""
    number = github_id(event)
    if not (number and event.repo and in_doubt(db, [event])):
        return event
    known(facts, NameOf(number, event.repo))
    return moved_event(event, next(iter(repositories.current(db, [number], [])), f"{LOST}{number}"))
