"""A machine whose clock is wrong, or is set while the daemon runs."""

import struct
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy.orm import Session

from adapters import clock
from router.periodic.handler import finish_poll
from router.source import PollResult
from signalbox.demo.script import says
from tests.support.fakes.github.keys import become_app
from tests.support.fakes.slack_workspace import MAINTAINER
from tests.support.rig.waiting import until
from tickets.core import alarms
from tickets.models.tables import PeriodicTask
from tickets.queue import periodic

pytestmark = [pytest.mark.slow, pytest.mark.one_process, pytest.mark.with_slack]


SITE = """
import datetime, mmap, struct, time
from adapters import clock

with open(__file__ + ".offset", "rb") as file:
    offset, real = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), time.time
time.time = lambda: real() + struct.unpack("d", offset)[0]
now = classmethod(lambda _, zone: datetime.datetime.fromtimestamp(time.time(), zone))
clock.datetime = type("datetime", (), {"now": now, "fromtimestamp": datetime.datetime.fromtimestamp})
"""


class Machine:
    """The wall clock of the processes that are given `env`."""

    def __init__(self, folder):
        (site := folder / "site").mkdir()
        (site / "sitecustomize.py").write_text(SITE)
        self._offset, self.env = site / "sitecustomize.py.offset", {"PYTHONPATH": str(site)}
        self._offset.touch()

    def set(self, hours):
        with self._offset.open("r+b") as file:
            file.write(struct.pack("d", hours * 3600))


def raised(world):
    return " ".join(alarm.title for alarm in world.ledger.query(alarms.active))


def is_answered(world):
    issue = world.github.open_issue("maintainer", "A question", "@signalbox why?")
    return until(lambda: world.github.posts(issue), lambda: f"an answer: {world.events}") == ["Because."]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
@pytest.mark.usefixtures("installed")
def test_a_clock_that_is_fast_at_going_live_and_then_steps_back(sandboxed, request, monkeypatch, database):
    world, machine = sandboxed.poll_only(0.5), Machine(sandboxed.folder)
    become_app(world, monkeypatch)
    if database == "postgresql":
        world.configure(database_url=request.getfixturevalue("postgres").new_database())
    world.model.otherwise = says("Because.")
    machine.set(2)
    world.start_process(machine.env)
    assert is_answered(world)
    assert "2 hours fast" in raised(world)

    machine.set(-1)
    assert is_answered(world)
    thread = world.slack.post(MAINTAINER, "@signalbox why?")
    assert until(lambda: world.slack.posts(thread)) == ["Because."]
    assert not world.daemon.logged("webhook.rejected")
    until(lambda: "60 minutes slow" in raised(world))
    machine.set(0)
    until(lambda: not raised(world))
    assert world.github.posts() == ["Because."] * 2


@pytest.mark.parametrize("is_running", [True, False])
def test_times_that_a_fast_clock_stored_are_moved_back(world, monkeypatch, is_running):
    world.poll_only().model.otherwise = says("Because.")
    earlier = world.github.open_issue("maintainer", "From before", "@signalbox why?")
    later = clock.after(2)  # GitHub gives whole seconds
    until(lambda: clock.now() > later)
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", lambda: datetime.now(UTC) + timedelta(hours=2))
        world.start().settle()
        if not is_running:
            world.daemon.stop()
    if not is_running:
        world.start()
    assert is_answered(world) and not world.github.posts(earlier)


def test_a_reading_that_spans_a_step_back_leaves_no_cursor_in_the_future(world):
    world.configure()
    world.ledger.commit(periodic.start, ["github"])
    (lease,) = world.ledger.commit(periodic.claim, "github", 1, 60)
    then = clock.after(7200)
    world.ledger.commit(finish_poll, lease, PollResult(60, cursor={"start": str(then)}), then, then)
    feed = world.ledger.query(Session.get_one, PeriodicTask, lease.id)
    assert not feed.cursor and max(feed.read_until, feed.due_at) <= clock.now()
