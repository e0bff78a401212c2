"""Supplying the facts that rules ask for."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from router.dependencies import RouterDeps
from router.failures import Failure, Refused, Revoked, TryLater
from router.github import reads as github_reads
from router.github import renames
from router.routing import own_writes
from router.slack import reads as slack_reads
from router.slack.files import file_text
from rules.events import SLACK, Exposure
from rules.facts import (
    ExposureOf,
    Fact,
    FactNeeded,
    FileText,
    InSlackGroup,
    InTeam,
    NameOf,
    OnDefaultBranch,
    OwnLogin,
    OwnWrite,
    Permission,
    SlackMembership,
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
                facts[need.fact.key] = await _look_up(router, need.fact)
            except Revoked:
                raise
            except Failure as error:
                if isinstance(need.fact, FileText) and tries >= _FILE_TRIES:
                    facts[need.fact.key] = f"[not read: {error}]"
                    continue
                # Even a refusal may be mended by the operator, and guessing either way would be wrong.
                raise TryLater(f"cannot look up {need.fact}: {error}", error.after) from error


async def _look_up(router: RouterDeps, fact: Fact) -> str:
    match fact:
        case OwnLogin(source=source) if source == SLACK:
            return await router.slack_connection.own_id() if router.slack_connection else ""
        case OwnLogin():
            return await router.connection.login() if router.connection else ""
        case NameOf():
            return "yes" if await renames.follow(router, fact.repo, fact.github_id) else "no"
        case OwnWrite():
            return await router.ledger.read(own_writes.cause_of, fact.event)
        case Permission():
            return await _permission(router, fact)
        case InTeam():
            return "yes" if await github_reads.has_member(router.github, fact.team, fact.login) else "no"
        case InSlackGroup():
            return "yes" if await slack_reads.has_member(router.slack, fact.group, fact.account) else "no"
        case SlackMembership():
            return await slack_reads.membership(router.slack, fact.account) if router.slack_connection else "none"
        case FileText():
            return await file_text(router.slack, fact.file_id)
        case OnDefaultBranch():
            return "yes" if await github_reads.is_on_default_branch(router.github, fact.repo, fact.commit) else "no"
        case ExposureOf():
            source, _, name = fact.audience.partition(":")
            if source == SLACK:
                return await slack_reads.exposure(router.slack, name)
            return Exposure.PUBLIC if (await github_reads.repository(router.github, name)).is_public else Exposure.TEAM


async def _permission(router: RouterDeps, fact: Permission) -> str:
    try:
        return await github_reads.permission(router.github, fact.repo, fact.login)
    except Refused:
        if not fact.is_hearsay:
            raise
        return "none"  # a misspelt name must not hold its thread up for hours
