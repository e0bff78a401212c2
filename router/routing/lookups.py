"""Supplying the facts that rules ask for."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from router.context import Router
from router.failures import Failure, TryLater, wait_asked_by
from router.github import reads
from rules.facts import Fact, FactNeeded, OwnLogin

T = TypeVar("T")


async def with_facts(router: Router, facts: dict[str, str], attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeats `attempt`, adding to `facts`, until it needs no more. Nothing is cached from one event to the next."""
    while True:
        try:
            return await attempt()
        except FactNeeded as need:
            try:
                facts[need.fact.key] = await _look_up(router, need.fact)
            except Failure as error:
                # Even a refusal may be mended by the operator, and guessing either way would be wrong.
                raise TryLater(f"cannot look up {need.fact}: {error}", wait_asked_by(error)) from error


async def _look_up(router: Router, fact: Fact) -> str:
    if isinstance(fact, OwnLogin):
        return await router.connection.login() if router.connection else ""
    return await reads.permission(router.github, fact.repo, fact.login)
