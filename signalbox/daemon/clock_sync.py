"""Keeps a router's time right, whatever its machine's clock or the database's does.

Times from GitHub and Slack are compared with ours everywhere, so their `Date` header decides. A proxy can strip or
replace that header, and the machine's clock is used where it is missing or cannot be believed.
"""

import asyncio
import math
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

import httpx
import structlog
from sqlalchemy.orm import Session

from adapters import clock
from adapters.text import duration
from tickets.core import alarms
from tickets.db.ledger import Ledger, LedgerUnavailable
from tickets.models.settings import Timing
from tickets.queue import clocks, model_outages, periodic
from tickets.queue.clocks import ClockReading
from tickets.queue.downtime import DowntimeMonitor

log = structlog.get_logger()

_LOOK_SECONDS = 1
_ASK_SECONDS, _ASK_AGAIN_SECONDS, _ANSWER_SECONDS = 600, 10, 3
# Clocks that are closer than this agree.
_APART_SECONDS = 2
_ALARM_SECONDS = 30
# How far an unconfirmed `Date` may be from the database's clock, and from the last one that was trusted.
_CREDIBLE_SECONDS, _DRIFT_SECONDS = 30 * 86_400, 60
_QUOTA_SECONDS = 3600  # GitHub's rate limit is reset within this
_GATEWAY_STATUSES = (407, 502, 503, 504, 511)


@dataclass(frozen=True)
class ServerTime:
    date: ClockReading | None  # none if it is missing, or the other headers contradict it
    is_confirmed: bool = False  # by GitHub's rate-limit header


class ClockSync:
    def __init__(self, ledger: Ledger, timing: Timing, monitor: DowntimeMonitor, servers: Sequence[str]) -> None:
        """`servers` are the addresses of the services in use."""
        self._ledger, self._timing, self._monitor, self._servers = ledger, timing, monitor, servers
        self._reference: ClockReading | None = None  # the right time, as of the newest answer
        self._trusted: ClockReading | None = None  # the newest credible `Date`
        self._asked_about: ClockReading | None = None  # the database's clock at that time
        self._ask_at = self._note_at = 0.0  # as uptime
        self._noted: tuple[float, str | None] | None = None
        self._last_seen, self._looked_at = clock.now(), clock.uptime()
        self._went_back: float | None = (
            None  # seconds that the time has gone back; none until the ledger has been looked at
        )
        self._began = clock.uptime()
        self._lag = 0.0  # how slow the time was until a service first answered, while the ledger does not know
        self._checking = threading.Lock()
        monitor.before_catching_up = self._ask_at_once

    async def watch(self) -> None:
        """Until it is cancelled."""
        try:
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                with suppress(LedgerUnavailable):
                    if await asyncio.to_thread(self.check):
                        for listener in self._monitor.on_waking:  # work under way holds times from before
                            listener()
        finally:
            clock.follow_machine()

    def check(self) -> bool:
        """Call once before the daemon stores any time. Returns whether the time has gone back."""
        with self._checking:
            return self._check()

    def _ask_at_once(self) -> None:
        if not self._reference:
            self._ask_at = 0
            self.check()

    def _check(self) -> bool:
        is_first, was_unchecked, origin = self._noted is None, self._reference is None, clock.origin()
        ahead = self._set_clock()
        if was_unchecked and self._reference and not is_first and clock.origin() - origin > _APART_SECONDS:
            self._lag = clock.origin() - origin
        now, uptime = clock.now(), clock.uptime()
        if self._went_back is not None:
            back = (self._last_seen - now).total_seconds()
            # Rounded up, or a request from the second of going live would seem to have come before it.
            self._went_back += math.ceil(back + uptime - self._looked_at) if back > _APART_SECONDS else 0
        elif self._reference or not self._servers:  # or it may be this clock that is wrong, and not the ledger
            lead = self._ledger.query(clocks.lead_of_ledger)
            self._went_back = lead if lead > _APART_SECONDS else 0
        self._last_seen, self._looked_at = now, uptime
        went_back, fault = self._went_back or 0, _fault(ahead)
        if went_back or self._lag or (ahead, fault) != self._noted or (ahead and clock.uptime() >= self._note_at):
            self._ledger.commit(self.record_clock, ahead, fault, went_back)
            self._noted, self._note_at = (ahead, fault), clock.uptime() + clocks.NOTE_SECONDS
            self._lag = 0
        if went_back:
            log.warning("clock.went_back", seconds=round(went_back), fix="stored times were moved back with it")
            self._went_back = 0
        return bool(went_back) and not is_first

    def record_clock(self, db: Session, ahead: float, fault: str | None, went_back: float) -> None:
        clocks.note_error(db, ahead)
        if self._noted is None or fault != self._noted[1]:
            key = f"clock:{socket.gethostname() if clocks.is_shared(db) else ''}"
            if [alarm.title for alarm in alarms.active(db, key) if alarm.key == key] != [fault]:
                alarms.clear(db, key)
            if fault:
                alarms.raise_once(db, key, fault, "Signalbox allows for that, and carries on. Set the clock by NTP.")
        if self._lag:
            clocks.set_forward(db, self._lag, clock.after(self._began - clock.uptime() - self._lag - _APART_SECONDS))
        if went_back:
            clocks.set_back(db, went_back, self._timing)
            model_outages.probe_now(db)
        if went_back and self._monitor.roots:
            periodic.start(db, self._monitor.roots)  # approved writes wait for them, in case a stop was missed

    def _set_clock(self) -> float:
        """Returns the seconds that the database's clock is ahead."""
        database, ahead = self._ledger.query(clocks.read)
        is_moved = self._asked_about is None or not database.is_near(self._asked_about, _APART_SECONDS)
        if self._servers and (is_moved or clock.uptime() >= self._ask_at):
            answer = self._ask(database)
            if self._asked_about and not (answer or self._reference) and is_moved:
                ahead = database.earliest - clock.origin()  # nobody vouches for the step
            self._reference, self._asked_about = answer or self._reference, database
            self._ask_at = clock.uptime() + (_ASK_SECONDS if answer else _ASK_AGAIN_SECONDS)
        if self._reference and database.is_near(self._reference, _APART_SECONDS):
            ahead = 0
        elif self._reference and not database.less(ahead).is_near(self._reference, _APART_SECONDS):
            ahead = database.earliest - self._reference.earliest
        elif not self._servers and self._ledger.engine.dialect.name == "sqlite":
            return 0
        right = database.less(ahead)
        clock.set_within(right.earliest, right.latest)
        return ahead

    def _ask(self, database: ClockReading) -> ClockReading | None:
        """One service that agrees with the database is enough, since another may have a wrong clock itself."""
        answers = []
        for answer in filter(None, map(_time_at, self._servers)):
            if answer.date and answer.date.is_near(database, _APART_SECONDS):
                self._trusted = answer.date
                return answer.date
            answers.append(answer)
        credible = (each.date for each in answers if self._is_credible(each, database))
        self._trusted = next(credible, self._trusted)
        return (self._trusted or database) if answers else None

    def _is_credible(self, answer: ServerTime, database: ClockReading) -> bool:
        if answer.date is None or answer.is_confirmed:
            return answer.is_confirmed
        if self._trusted:
            return answer.date.is_near(self._trusted, _DRIFT_SECONDS)
        return answer.date.is_near(database, _CREDIBLE_SECONDS)


def _time_at(address: str) -> ServerTime | None:
    """A refusal will do, so the request carries no credential."""
    try:
        with httpx.Client(timeout=_ANSWER_SECONDS, headers={"cache-control": "no-cache"}) as http:
            asked = clock.uptime()
            response = http.head(address)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, OSError):
        return None
    if response.status_code in _GATEWAY_STATUSES:
        return None
    date = parsedate_tz(response.headers.get("date", ""))
    if date is None or response.headers.get("age", "0") != "0":  # the latter comes from a cache
        return ServerTime(None)
    try:
        said, reset = float(mktime_tz(date)), float(response.headers.get("x-ratelimit-reset", 0))
    except (ValueError, OverflowError):
        return ServerTime(None)
    if reset and not -_DRIFT_SECONDS <= reset - said <= _QUOTA_SECONDS + _DRIFT_SECONDS:
        return ServerTime(None)
    return ServerTime(ClockReading(said - clock.uptime(), said + 1 - asked), bool(reset))  # it is in whole seconds


def _fault(ahead: float) -> str | None:
    clocks_and_errors = {
        f"The clock of {socket.gethostname()}": clock.machine_origin() - clock.origin(),
        "The database's clock": ahead,
    }
    for name, error in clocks_and_errors.items():
        if abs(error) >= _ALARM_SECONDS:
            about = max(round(abs(error) / 60) * 60, _ALARM_SECONDS)
            return f"{name} is about {duration(about)} {'fast' if error > 0 else 'slow'}"
    return None
