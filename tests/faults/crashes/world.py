"""A team whose daemon fails once at each of a scenario's crash points, and is started again whenever it dies."""

import re
import signal
import threading
from collections import defaultdict
from itertools import count

import httpx
from sqlalchemy import update

from adapters import clock
from tests.faults.crashes.armed_points import ArmedPoints
from tests.faults.crashes.forks import Forked
from tests.faults.crashes.points import Fault, Targets, transaction, transactions
from tests.support.fakes.model import fails
from tests.support.fakes.sites import write_certificate
from tests.support.rig.slack_world import SlackWorld
from tests.support.rig.waiting import until
from tickets.models.states import WriteState
from tickets.models.tables import Base, Leased, Outgoing

_LANDING_SECONDS = 0.3  # for a dead daemon's last request to reach a fake on this machine


class CrashingWorld(SlackWorld):
    def __init__(self, folder, monkeypatch, fault, targets):
        super().__init__(folder, monkeypatch)
        self.mines = ArmedPoints(folder, fault)
        self.is_killing = fault is Fault.KILL
        self._targets = targets
        self._forks = count()
        self._scripts = defaultdict(list)
        self.model.otherwise = self._next_step
        self.configure(
            worker={"sandbox": "bubblewrap"},
        )
        # Nothing here speaks TLS, and each start would read every root certificate twice.
        monkeypatch.setenv("SSL_CERT_FILE", str(write_certificate(folder / "roots.pem", "unused.test")))
        self.arm()
        self._redeliver(self.github, "post_webhook")
        self._redeliver(self.slack, "send_http")

    def arm(self, **names):
        """The scenario's points, or some of them, once more."""
        self.mines.arm((Targets(**names) if names else self._targets).points(self.mines.fault))

    def shorten_waits(self):
        """For a lost answer to a claim, or to the start of a send, which a daemon that lives has to wait out."""
        if not self.is_killing:
            self.configure(timing={"lease_seconds": 6, "send_seconds": 3})
        return self

    def is_armed(self, commit):
        return any(point.startswith(f"{transaction(commit)}.") for point in self.mines.armed)

    def will(self, *steps, ticket=1):
        self._scripts[ticket].extend(steps)

    def after(self, send, step):
        """A step that waits for that write's last point, so that a later kill cannot overtake it."""
        return lambda _: until(lambda: f"{send}.after_send" not in self.mines.armed, send) and step

    def fail_while_armed(self, commit, *fault, **options):
        """Plants a fault in the fake GitHub that lasts as long as it is needed to reach `commit`."""
        planted = self.github.fail(*fault, times=None, **options)
        strikes = planted.strikes
        planted.strikes = lambda request: strikes(request) and self.is_armed(commit)

    def fork(self, *args):
        return Forked(list(args), self.folder, self.folder / f"{args[0]}-{next(self._forks)}.log", self.mines)

    def start(self, **settings):
        self.stop()
        return self._start(settings, lambda _: self._serve())

    def stop(self):
        if self.daemon:
            self.daemon.stop()
            self._note_end(self.daemon)
        self.daemon = None

    def revive(self):
        """As a service manager would."""
        if self.daemon and not self.daemon.is_running:
            self.start()

    def until(self, condition):
        return until(
            lambda: self.revive() or condition(),
            self._what_is_awaited,
            seconds=400,
            every=0.1,
        )

    def until_struck(self, *commits):
        self.until(lambda: not any(map(self.is_armed, commits)))

    def settle(self):
        self.until(self.is_idle)

    def check_visits(self):
        assert not self.mines.armed, "the scenario no longer reaches these"
        assert not self._targets.points(self.mines.fault) - self.mines.struck, "these were named, but never armed"
        commits = {point.rpartition(".")[0] for point in self.mines.seen if point.endswith("_commit")}
        assert commits <= transactions(), "points.py does not find these in the source"

    def _what_is_awaited(self):
        states = [(each["state"], each["reason"]) for each in self.tickets]
        return f"the scenario, with {states}, {self.outstanding} to do and {self.mines.armed} armed"

    def _serve(self):
        while True:
            armed = self.mines.armed
            daemon = self.fork("serve")
            until(lambda new=daemon: '"daemon.listening"' in new.text or not new.is_running, "a start", 120, 0.05)
            if '"daemon.listening"' in daemon.text:
                daemon.url = until(lambda new=daemon: new.logged("daemon.listening"))[0]["url"]
                return daemon
            assert self.mines.armed != armed, daemon.text

    def _note_end(self, daemon):
        assert daemon.wait() in (0, -signal.SIGKILL), daemon.text
        self.ledger.commit(_skip_the_wait)

    def _redeliver(self, fake, method):
        """What a person did is delivered until it is acknowledged. An echo of the daemon's own write gets one try."""
        post = getattr(fake, method)

        def acknowledged(*args):
            try:
                response = post(*args)
            except httpx.TransportError:
                return None
            return response if response.is_success else None

        def deliver(*args):
            is_echo = threading.current_thread() is not threading.main_thread()
            return post(*args) if is_echo else self.until(lambda: acknowledged(*args))

        setattr(fake, method, deliver)

    def _next_step(self, request):
        """Decided from the transcript alone, as a real model would: a step that was interrupted is done again."""
        messages = request["messages"]
        script = self._scripts[int(re.search(r"ticket T-(\d+)", messages[0]["content"])[1])]
        done = sum(map(_ends_a_step, messages))
        if done >= len(script):
            self.model.problems.append(f"the worker was woken once too often, by {messages[-1]}")
            return fails(400)
        return script[done](request) if callable(script[done]) else script[done]


def _ends_a_step(message):
    if message["role"] == "tool":
        return not message["content"].startswith("Error: Interrupted")
    return message["role"] == "assistant" and not message.get("tool_calls")


def _skip_the_wait(db):
    """Ends a dead daemon's leases. Its rows are spared the count of deaths, which would reach every cap."""
    for table in (each.class_ for each in Base.registry.mappers if issubclass(each.class_, Leased)):
        db.execute(update(table).where(table.lease_until.is_not(None)).values(lease_until=clock.now(), attempts=1))
    sending = update(Outgoing).where(Outgoing.state == WriteState.SENDING)
    db.execute(sending.values(due_at=clock.after(_LANDING_SECONDS)))
