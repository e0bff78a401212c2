"""Works out which repositories and conversations a person may see in the console."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress

import structlog
from sqlalchemy import select
from sqlalchemy.orm import Session

from router.console.viewer import actor_of
from router.dependencies import RouterDeps
from router.failures import Failure
from router.routing.lookups import with_facts
from router.slack.api.client import pages
from rules.access import Access
from rules.events import Exposure
from rules.facts import ExposureOf, known
from rules.policy import Action
from rules.repositories import covers_repo
from rules.sources import CONSOLE, GITHUB, SLACK
from tickets.core.visibility import Visibility, own_audience
from tickets.models.tables import Ticket
from tickets.runs.mounts import PrivateReading

log = structlog.get_logger()

# For reading only: an action looks its rights up afresh.
REMEMBER_SECONDS = 60
_LOOK_UP_SECONDS = 5
_AT_ONCE = 8


class VisibilityCache:
    def __init__(self, router: RouterDeps) -> None:
        self._router = router
        self._answers: dict[str, dict[str, bool]] = {}  # by person, then by audience
        self._stale_at: dict[str, tuple[float, object]] = {}
        self._asking: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def of(self, person: str) -> Visibility:
        """What cannot be looked up stays hidden."""
        policy = self._router.policy
        places = {f"{GITHUB}:{repo}": {Exposure.TEAM} for repo in policy.known_repos}
        places |= await self._router.ledger.read(_audiences)
        async with self._asking[person]:
            stale_at, under = self._stale_at.get(person, (0, None))
            if time.monotonic() >= stale_at or under is not policy:
                self._answers[person], self._stale_at[person] = {}, (time.monotonic() + REMEMBER_SECONDS, policy)
            answers = self._answers[person]
            if new := {audience: exposures for audience, exposures in places.items() if audience not in answers}:
                answers |= dict.fromkeys(new, False)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_UP_SECONDS):
                        await self._look_up(person, new, answers)
        return Visibility(frozenset({own_audience(person), *(audience for audience, may in answers.items() if may)}))

    async def _look_up(self, person: str, places: dict[str, set[Exposure]], answers: dict[str, bool]) -> None:
        facts: dict[str, str] = {}
        access = Access(self._router.policy, facts, None, actor_of(person))
        slots = asyncio.Semaphore(_AT_ONCE)

        async def settle(audience: str) -> None:
            async def attempt() -> bool:
                return _is_open_to(access, audience, places[audience])

            if audience.startswith(SLACK):
                await asyncio.wait([joined])  # a channel that they are in needs no look-up of its own
            async with slots:
                if not answers[audience] and await with_facts(self._router, facts, attempt, tries=1):
                    answers[audience] = True

        async def add_conversations() -> None:
            account = access.account_on(SLACK)
            if account and self._router.slack_connection and any(each.startswith(SLACK) for each in places):
                asked = {"user": account, "types": "public_channel,private_channel,mpim,im"}
                async for page in pages(self._router.slack.read, "users.conversations", "channels", **asked):
                    answers.update({f"{SLACK}:{channel['id']}": True for channel in page})

        joined = asyncio.create_task(add_conversations())
        for outcome in await asyncio.gather(joined, *map(settle, places), return_exceptions=True):
            if isinstance(outcome, Failure):
                log.warning("console.look_up_failed", person=person, error=outcome)
            elif outcome:
                raise outcome


def _is_open_to(access: Access, audience: str, exposures: set[Exposure]) -> bool:
    """A place counts as the most private that it has been, and it may have closed since its last ticket."""
    source, _, name = audience.partition(":")

    def now(where: str) -> str:
        return known(access.facts, ExposureOf(where))

    if source == SLACK:
        return exposures == {Exposure.TEAM} and access.is_workspace_member and now(audience) == Exposure.TEAM
    if source not in (GITHUB, CONSOLE) or Exposure.DIRECT in exposures:
        return False
    there = access.within(name)
    if source == GITHUB:
        return (exposures == {Exposure.PUBLIC} and now(audience) == Exposure.PUBLIC) or there.has_permission("read")
    rules = (rule for rule in access.policy.rules if rule.action is not Action.DROP and covers_repo(rule, name))
    if any(map(there.may_steer, rules)) or there.has_permission("write"):
        return True
    # Everyone can read a public repository, and what is asked in the console is not public.
    return there.has_permission("read") and now(f"{GITHUB}:{name}") != Exposure.PUBLIC


def _audiences(db: Session) -> dict[str, set[Exposure]]:
    found: dict[str, set[Exposure]] = defaultdict(set)
    for audience, exposure in db.execute(select(Ticket.audience, Ticket.exposure).distinct()):
        found[audience].add(exposure)
    for audience in db.scalars(select(PrivateReading.audience).distinct()):
        found[audience].add(Exposure.TEAM)
    return found
