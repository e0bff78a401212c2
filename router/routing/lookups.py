"""Supplying the facts that rules ask for."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from router.dependencies import RouterDeps
from router.failures import Failure, Revoked, TryLater
from router.routing import background, outsiders, own_writes
from rules.facts import (
    BackgroundOf,
    Fact,
    FactNeeded,
    FileText,
    OwnWrite,
    TeamAmong,
)

T = TypeVar("T")

# A file grants no right, so it must not hold up its thread, and a stop in it, for long.
_FILE_TRIES = 3


async def with_facts(
    router: RouterDeps, facts: dict[str, str], attempt: Callable[[], Awaitable[T]], *, tries: int
) -> T:
    """Repeats `attempt`, adding to `facts`, until it needs no more. No right is cached from one event to the next."""
    while True:
        try:
            return await attempt()
        except FactNeeded as need:
            try:
                facts[need.fact.key] = await _look_up(router, need.fact, facts)
            except Revoked:
                raise
            except Failure as error:
                if isinstance(need.fact, FileText) and tries >= _FILE_TRIES:
                    facts[need.fact.key] = f"[not read: {error}]"
                    continue
                # Even a refusal may be mended by the operator, and guessing either way would be wrong.
                raise TryLater(f"cannot look up {need.fact}: {error}", error.after) from error


async def _look_up(router: RouterDeps, fact: Fact, facts: dict[str, str]) -> str:
    if isinstance(fact, BackgroundOf):
        return (await background.fetch(router, fact)).model_dump_json()
    if isinstance(fact, TeamAmong):
        return " ".join(await outsiders.team_among(router, fact, dict(facts)))
    if isinstance(fact, OwnWrite):
        return await router.ledger.read(own_writes.cause_of, fact.event)
    return await router.source(fact.source).look_up(fact)
