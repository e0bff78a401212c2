"""Keeps private work out of Slack conversations that another organisation can read.

A channel can be shared at any time, so Slack is asked before each post that would matter.
"""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.failures import Refused
from router.github import reads as github_reads
from router.slack import reads as slack_reads
from rules.events import Place
from rules.sources import GITHUB, SLACK
from tickets.approval import mcp_access
from tickets.core import audit, lifecycle
from tickets.delivery import outbox
from tickets.models.states import Parked, WriteState
from tickets.models.tables import Outgoing, StoredEvent, Subscription, Ticket
from tickets.models.writes import Digest, Notice, OpenThread, Status, ThreadWrite, Write
from tickets.runs import mounts

NOTICE = (
    "This conversation is shared with another organisation, so nothing from a private repository, conversation or "
    "tool is posted here. Ask in a channel of your own, or have the operator set `shared_channels = true` in the rule."
)


class SharedOutside(Refused):
    def __init__(self, fix: str = "set shared_channels = true in the rule if they may read it") -> None:
        super().__init__(f"the conversation is shared with another organisation, and this is private; {fix}")


async def check_write(router: RouterDeps, write: Write, ticket: Ticket | None, rule: str | None) -> None:
    """Raises SharedOutside. A whisper has one reader, whose own rights decide what it holds."""
    if not (isinstance(write, ThreadWrite) and write.is_read_by_all):
        return
    if write.place.source != SLACK or _allows(router, rule):
        return
    if isinstance(write, Digest) or (isinstance(write, Notice) and write.is_alarm):
        if await _is_shared(router, write.place):
            table = "digest" if isinstance(write, Digest) else "watchdog"
            raise SharedOutside(f"name a channel of your own in [{table}]")
    elif isinstance(write, OpenThread):
        event = (await router.ledger.read(Session.get_one, StoredEvent, write.event_id)).content
        await _check(router, write.place, [f"{GITHUB}:{event.repo}"] if event and event.repo else [])
    elif isinstance(write, Notice) and write.repos:
        await _check(router, write.place, [f"{GITHUB}:{repo}" for repo in write.repos])
    elif ticket and not _says_nothing_private(write, ticket):
        await _check(router, write.place, await router.ledger.read(_sources, ticket, write.place))


async def check_start(router: RouterDeps, ticket: Ticket) -> None:
    """Raises SharedOutside before any work is done that could not be shown."""
    if ticket.source == SLACK and ticket.checkout is None:
        rule = await router.rule_of(ticket)
        if not (rule and rule.shared_channels):
            await _check(router, Place(thread=ticket.thread), [f"{GITHUB}:{ticket.repo}"])


def _allows(router: RouterDeps, name: str | None) -> bool:
    rule = router.policy.rule(name)
    return rule is not None and rule.shared_channels


def _says_nothing_private(write: Write, ticket: Ticket) -> bool:
    """A status is edited at every turn, and until work halts it gives only a state and a number."""
    if isinstance(write, Status):
        return not (ticket.state.is_halted or ticket.link)
    return isinstance(write, Notice) and write.is_for_anyone


def _sources(db: Session, ticket: Ticket, place: Place) -> set[str]:
    """All that the ticket has read, other than the conversation itself."""
    threads = db.scalars(select(Subscription.thread).where(Subscription.ticket_id == ticket.id))
    read = {Place(thread=each).audience for each in (*threads, ticket.private_thread or ticket.thread)}
    read |= {*mounts.private_readings(db, ticket.id), *([f"{GITHUB}:{ticket.repo}"] if ticket.repo else [])}
    if mcp_access.has_read_private(db, ticket):
        read.add("mcp")
    return read - {place.audience}


async def _check(router: RouterDeps, place: Place, sources: Iterable[str]) -> None:
    if not (sources := set(sources)) or not await _is_shared(router, place):
        return
    for source, _, name in (each.partition(":") for each in sources):
        if source != GITHUB or not (await github_reads.repository(router.github, name)).is_public:
            raise SharedOutside


async def _is_shared(router: RouterDeps, place: Place) -> bool:
    return await slack_reads.is_shared_outside(router.slack, place.audience.removeprefix(f"{SLACK}:"))


def withhold(db: Session, ticket: Ticket | None, row: Outgoing, why: str) -> bool:
    """For a post that another organisation would read. What a worker said is kept, and a resume tries it again.

    Returns false if it is simply a failed write.
    """
    write = row.write
    if isinstance(write, Status) or (isinstance(write, Notice) and not write.is_alarm):
        outbox.close(db, row, WriteState.WITHDRAWN, why)
        notice = Notice(place=write.place, text=NOTICE, is_for_anyone=True)
        if ticket is None:
            outbox.post_without_ticket(db, row.rule, notice)
        elif not any(
            isinstance(each.write, Notice) and each.write.is_for_anyone for each in outbox.of_ticket(db, ticket.id)
        ):
            outbox.post(db, ticket, notice)
    elif ticket and isinstance(write, ThreadWrite):
        outbox.close(db, row, WriteState.FAILED, why)
        audit.record(db, ticket, audit.ROUTER, "write.failed", kind=row.kind, error=why)
        if not ticket.state.is_halted:
            lifecycle.park(db, ticket, Parked.DELIVERY_FAILED, f"The {row.noun} was not posted: {why}.", tell=False)
            text = f"**{ticket.name} is parked, unfinished.** {NOTICE}"
            outbox.post(db, ticket, Notice(place=write.place, text=text, offers_resume=True, is_for_anyone=True))
    else:
        return False
    return True
