"""Who had a hand in a text that a worker is about to read, and whether they are on the team."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.passages import Passage
from rules.access import Access
from rules.events import Actor
from rules.facts import FactNeeded, OwnLogin, TeamAmong
from rules.policy import Rule
from rules.repositories import repos_for_rights
from tickets.models.tables import Outgoing, StoredEvent, Ticket
from tickets.models.writes import Notice, OpenThread

MAX_AUTHORS = 20
"""Messages: the authors in a request's thread whose rights are looked up. Any others count as outsiders."""
_RIGHTS_SECONDS = 4


async def hands_in(router: RouterDeps, passages: Sequence[Passage]) -> list[set[Actor | None]]:
    """For each passage, those who wrote or edited it, other than us. None stands for anybody."""
    keys = [await own_key(router, each) for each in passages]
    clean = await router.ledger.read(_repeating_no_outsider, set(filter(None, keys))) if any(keys) else set()
    found = []
    for passage, key in zip(passages, keys, strict=True):
        hands = {each for each in passage.editors if not await _is_us(router, each)}
        if key is None:
            hands.add(passage.author)
        if passage.is_anybodys or (key and key not in clean):
            hands.add(None)
        found.append(hands)
    return found


async def own_key(router: RouterDeps, passage: Passage) -> str | None:
    """That of its write, if we posted it."""
    is_ours = passage.key and await _is_us(router, passage.author)
    return (passage.key or "").partition(".")[0] if is_ours else None  # a long post's parts are numbered


def is_outsider(access: Access, rule: Rule) -> bool:
    """To a ticket in `access.repo`. Raises FactNeeded."""
    return all(access.within(repo).is_outsider(rule) for repo in repos_for_rights(access.repo, rule, access.policy))


async def team_among(router: RouterDeps, asked: TeamAmong, facts: dict[str, str]) -> list[str]:
    """Whoever cannot be looked up quickly is left out, which costs an approval at worst."""
    team: list[str] = []

    async def judge(actor: Actor, rule: Rule) -> None:
        while True:
            try:
                if not is_outsider(Access(router.policy, facts, asked.repo, actor), rule):
                    team.append(actor.identity)
                return
            except FactNeeded as need:
                facts[need.fact.key] = await router.source(need.fact.source).look_up(need.fact)

    if rule := router.policy.rule(asked.rule):
        with suppress(TimeoutError):
            async with asyncio.timeout(_RIGHTS_SECONDS):
                await asyncio.gather(
                    *(judge(each, rule) for each in asked.actors[:MAX_AUTHORS]), return_exceptions=True
                )
    return team


async def _is_us(router: RouterDeps, actor: Actor | None) -> bool:
    if actor is None:
        return False
    return actor.login.lower() == (await router.source(actor.source).look_up(OwnLogin(actor.source))).lower()


def _repeating_no_outsider(db: Session, keys: Collection[str]) -> set[str]:
    """Our own words are as safe as the ticket that wrote them, or one ticket could launder text for the next."""
    clean = set()
    for row in db.scalars(select(Outgoing).where(Outgoing.key.in_(keys))).all():
        cause = db.get(StoredEvent, row.write.event_id) if isinstance(row.write, OpenThread) else None
        ticket_id = row.ticket_id or (cause.ticket_id if cause else None)
        if not db.get_one(Ticket, ticket_id).read_outsider if ticket_id else isinstance(row.write, Notice):
            clean.add(row.key)
    return clean
