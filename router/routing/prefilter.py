"""Most events are dropped with no look-up. Those are settled in groups, in the transaction that claims the rest."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import structlog
from sqlalchemy import bindparam, select, union
from sqlalchemy.event import listen
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.github import renames
from router.routing.record import log_decision, record_verdicts
from router.routing.situation import SituationReader
from rules.events import Event
from rules.facts import FactNeeded
from rules.routing import decide
from rules.sources import GITHUB
from rules.stored_verdict import UNHEARD
from rules.text.long_texts import ParseNeeded, already_parsed
from rules.text.mentions import may_mention
from tickets.db.database import lock_free_names, lock_name
from tickets.db.ledger import is_outage
from tickets.intake.events import STOPS_LOCK
from tickets.intake.verdicts import Judgement
from tickets.models.tables import Outgoing, StoredEvent, Subscription

log = structlog.get_logger()

_INVOLVED_IN = union(
    select(Subscription.thread).where(Subscription.thread.in_(bindparam("threads"))),
    select(Outgoing.destination).where(Outgoing.destination.in_(bindparam("threads"))),
)


class _Overtaken(Exception):
    """A stop has come in meanwhile, so the group is undone."""


class Prefilter:
    def __init__(self, router: RouterDeps, gives_way: Callable[[Session], bool]) -> None:
        self._router = router
        self._gives_way = gives_way
        # Only a lease counts attempts. So a group that failed, or that the last process may have died on, is leased.
        self._suspect_up_to: int | None = None

    def filter(self, db: Session, group: Sequence[StoredEvent]) -> list[StoredEvent]:
        """Takes the next event of each of several threads, oldest first. Returns those that must be routed alone."""
        newest = group[-1].id if group else 0
        if self._suspect_up_to is None:
            self._suspect_up_to = newest
        fresh = [each for each in group if each.id > self._suspect_up_to and not each.epoch]
        try:
            settled = self._settle_unheard(db, fresh)
        except _Overtaken:
            return []
        except Exception as error:
            if isinstance(error, DBAPIError) and is_outage(error):
                raise
            log.exception("group.not_routed")
            self._suspect_up_to, settled = newest, []
        if settled:
            listen(db, "after_commit", lambda _: _log_all(settled))
        return [each for each in group if each not in settled]

    def _settle_unheard(self, db: Session, fresh: Sequence[StoredEvent]) -> list[StoredEvent]:
        policy = self._router.policy
        plain = {each: each.content for each in fresh if each.content and _is_plain(each.content, policy.name)}
        if not plain:
            return []
        with db.begin_nested(), already_parsed({}):
            doubtful = {event.key for event in renames.in_doubt(db, plain.values())}
            plain = {stored: event for stored, event in plain.items() if event.key not in doubtful}
            if not (group := _off_our_threads(db, plain)):
                return []
            reader, unheard = SituationReader(db, policy, list(group.values())), []
            for stored, event in group.items():
                situation = reader.situation(stored, event, {})
                with suppress(FactNeeded, ParseNeeded):
                    if (verdict := decide(event, policy, situation)).decision in UNHEARD:
                        unheard.append(Judgement(stored, event, situation, verdict))
            record_verdicts(db, self._router, unheard)
            db.flush()
            lock_name(db, STOPS_LOCK)
            if self._gives_way(db):
                raise _Overtaken
        return [each.stored for each in unheard]


def _log_all(settled: Sequence[StoredEvent]) -> None:
    for stored in settled:
        log_decision(stored)


def _is_plain(event: Event, name: str) -> bool:
    """Even reading a Slack message can change a row, a red branch locks its repository, and a mention is looked up."""
    return event.source == GITHUB and not event.breaks_default_branch and not may_mention(event.text, name)


def _off_our_threads(db: Session, group: dict[StoredEvent, Event]) -> dict[StoredEvent, Event]:
    """Where a ticket follows or we have written, an event can concern that ticket, or be the echo of that write."""
    # Locked, or a ticket could start to follow one and miss its event. Waiting for one would hold up all the others.
    threads = lock_free_names(db, [stored.thread for stored in group if stored.thread])
    threads -= set(db.scalars(_INVOLVED_IN, {"threads": list(threads)}))
    return {stored: event for stored, event in group.items() if stored.thread in threads}
