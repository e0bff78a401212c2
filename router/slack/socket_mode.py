"""Socket Mode: Slack's deliveries over a connection that we open, so that no public URL is needed."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import aiohttp
import structlog
from yarl import URL

from adapters import clock
from router.failures import Failure, Refused, Revoked, TryLater
from router.http.intake import Intake, off_the_loop
from router.slack.api.client import APP_TOKEN, Slack
from router.slack.api.transport import proxy_for
from router.slack.events import read_payload
from router.slack.settings import SlackSettings
from router.slack.webhook import MAX_BODY_BYTES
from rules.sources import SLACK
from tickets.db.ledger import Ledger, LedgerUnavailable
from tickets.intake.events import Arrival
from tickets.models.settings import Timing
from tickets.queue import periodic

log = structlog.get_logger()

_LONGEST_PAUSE = 60
# Only a person can mend a refusal, so asking often is no use.
_REFUSED_PAUSE = 900
# A connection that ends sooner counts as a failure, so that a flapping one is not reopened at full speed.
_STEADY = timedelta(seconds=30)
# Slack warns about 10 seconds before it closes a socket, and may deliver on it until then.
_DRAIN_SECONDS = 15
_MAX_IN_FLIGHT = 200


@dataclass
class _Connection:
    socket: aiohttp.ClientWebSocketResponse
    opened_at: datetime
    ending: asyncio.Event = field(default_factory=asyncio.Event)
    why: str = ""
    drain_seconds: float = 0
    delivered_at: datetime | None = None

    def end_if_silent_since(self, written_at: datetime) -> None:
        if (self.delivered_at or self.opened_at) < written_at:
            self.end("it failed to deliver a message")

    def end(self, why: str, drain_seconds: float = 0) -> None:
        if not self.ending.is_set():
            self.why, self.drain_seconds = why, drain_seconds
            self.ending.set()


class SocketMode:
    def __init__(self, settings: SlackSettings, app_token: str, timing: Timing, ledger: Ledger, intake: Intake) -> None:
        self._app = Slack(settings, app_token, timing.send_seconds, APP_TOKEN)
        self._ping_seconds = settings.ping_seconds
        self._timing = timing
        self._ledger = ledger
        self._intake = intake
        self._slots = asyncio.Semaphore(_MAX_IN_FLIGHT)
        self._connection: _Connection | None = None
        self._hurried = asyncio.Event()

    async def run(self) -> None:
        """Keeps a connection open until it is cancelled, or the token is revoked."""
        try:
            async with asyncio.TaskGroup() as tasks:
                with suppress(Revoked):  # the client has logged it
                    await self._stay_connected(tasks)
        finally:
            await self._app.close()

    def start_over(self) -> None:
        """After sleep the socket looks open, but Slack has long given up on it."""
        if self._connection:
            self._connection.end("the machine slept")
        self.hurry()

    def hurry(self) -> None:
        self._hurried.set()

    def note_missed(self, arrivals: Sequence[Arrival]) -> None:
        """A socket can answer every ping and deliver nothing. Only messages found by other means show that."""
        written_at = max((each.event.occurred_at for each in arrivals if each.event), default=None)
        if self._connection and written_at:
            written_at = min(written_at, clock.now())  # Slack's clock may be ahead of ours
            # A message that was only just written may still be on its way.
            grace = self._ping_seconds - (clock.now() - written_at).total_seconds()
            asyncio.get_running_loop().call_later(max(grace, 0), self._connection.end_if_silent_since, written_at)

    async def _stay_connected(self, tasks: asyncio.TaskGroup) -> None:
        failures = 0
        while True:
            at_least = None
            try:
                self._connection = connection = await self._connect()
            except Revoked:
                raise
            except Failure as error:
                why, at_least = str(error), _REFUSED_PAUSE if isinstance(error, Refused) else error.after
                failures += 1
            else:
                reading = tasks.create_task(self._read(connection))
                await connection.ending.wait()
                asyncio.get_running_loop().call_later(connection.drain_seconds, reading.cancel)
                why, failures = connection.why, 0 if clock.now() - connection.opened_at > _STEADY else failures + 1
            pause = max(min(self._timing.backoff(failures), _LONGEST_PAUSE), at_least or 0) if failures else 0
            (log.warning if failures else log.info)("slack.reconnecting", why=why, in_seconds=round(pause, 1))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurried.wait(), pause)
                failures = 0
            self._hurried.clear()

    async def _connect(self) -> _Connection:
        try:
            url = URL(await self._app.socket_url())
        except ValueError:
            url = URL()
        if url.scheme != "wss" and (self._app.transport.api.scheme, url.scheme) != ("http", "ws"):
            raise TryLater("Slack offered no address of an encrypted socket")
        async with self._app.transport.exchange() as http:
            socket = await http.ws_connect(
                url,
                heartbeat=self._ping_seconds,
                max_msg_size=MAX_BODY_BYTES,
                proxy=proxy_for(url),
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )
        return _Connection(socket, clock.now())

    async def _read(self, connection: _Connection) -> None:
        try:
            async with connection.socket, asyncio.TaskGroup() as tasks:
                async for frame in connection.socket:
                    match _parsed(frame):
                        case {"type": "hello"}:
                            tasks.create_task(self._on_hello())
                        case {"type": "disconnect"} as notice:
                            connection.end(f"Slack is closing it ({str(notice.get('reason'))[:60]})", _DRAIN_SECONDS)
                        case {"envelope_id": str(envelope_id)} as envelope:
                            connection.delivered_at = clock.now()
                            await self._slots.acquire()
                            task = tasks.create_task(self._accept(connection, envelope_id, envelope))
                            task.add_done_callback(lambda _: self._slots.release())
        except Exception:
            log.exception("slack.socket_crashed")
        finally:
            is_silent = isinstance(connection.socket.exception(), TimeoutError)
            connection.end("a ping went unanswered" if is_silent else "the connection was closed")

    async def _accept(self, connection: _Connection, envelope_id: str, envelope: dict[str, Any]) -> None:
        payload = envelope.get("payload")
        payload = payload if isinstance(payload, dict) else envelope
        try:
            await self._intake.store(await off_the_loop(len(str(payload)), read_payload, payload))
        except LedgerUnavailable as error:
            log.error("slack.not_stored", error=error)  # with no ack, Slack delivers it again
            return
        with suppress(aiohttp.ClientError, ConnectionError):  # then it comes again, and is a duplicate
            await connection.socket.send_json({"envelope_id": envelope_id})

    async def _on_hello(self) -> None:
        with suppress(LedgerUnavailable):  # the feed's own timer still runs
            await self._ledger.write(periodic.hurry, SLACK)
        log.info("slack.connected")


def _parsed(frame: aiohttp.WSMessage) -> Any:
    if frame.type is aiohttp.WSMsgType.TEXT:
        try:
            return json.loads(frame.data)
        except (ValueError, RecursionError):
            log.warning("slack.frame_ignored", why="it is not JSON")
    return None
