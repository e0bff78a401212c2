"""A real daemon that stands still, and one that cannot reach anything."""

import signal
from contextlib import contextmanager

import pytest
from sqlalchemy import select

from adapters import clock
from signalbox.demo.script import says
from tests.support.fakes.slack_workspace import MAINTAINER
from tests.support.rig.uplink import Uplink
from tests.support.rig.waiting import until
from tickets.models.tables import AuditEntry, PeriodicTask, Ticket

# A router and its workers sleep as one.
pytestmark = [pytest.mark.slow, pytest.mark.one_process, pytest.mark.with_slack]

_NAP_SECONDS = 16


@contextmanager
def asleep(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    wakes_at = clock.after(_NAP_SECONDS)
    try:
        yield
        until(lambda: clock.now() > wakes_at, "the nap to end")
    finally:
        daemon.process.send_signal(signal.SIGCONT)


def test_after_a_standstill_work_resumes_at_no_cost_and_every_source_is_read_at_once(sandboxed):
    world = sandboxed.use_socket_mode().poll_only(3600)
    timing = {"lease_seconds": 12, "send_seconds": 5, "sleep_seconds": 10}
    world.start_process(timing=timing, budgets={"ticket": {"minutes": _NAP_SECONDS / 60}}).settle()
    thinking, posting = world.model.pause(), world.slack.pause("chat.postMessage", containing="First")
    world.model.will(says("First."), thinking, says("Lost with its connection."))
    first = world.slack.post(MAINTAINER, "@signalbox one")
    posting.wait_until_reached()
    second = world.slack.post(MAINTAINER, "@signalbox two")
    thinking.wait_until_reached()
    attempts = []

    def note_attempts(_request):
        attempts.extend(world.ledger.query(lambda db: db.scalars(select(Ticket.attempts)).all()))
        return says("Awake.")

    world.model.otherwise, world.slack.is_delivering = note_attempts, False
    with asleep(world.daemon):
        posting.release()
        missed, issue = (
            world.slack.post(MAINTAINER, "@signalbox three"),
            world.github.open_issue("maintainer", "Four", "@signalbox four"),
        )
    until(lambda: [ticket["state"] for ticket in world.tickets] == ["done"] * 4, lambda: str(world.tickets))
    world.settle()
    assert [world.slack.posts(each) for each in (first, second, missed)] == [["First."], ["Awake."], ["Awake."]]
    assert world.github.posts(issue) == ["Awake."] and max(attempts) == 1
    assert "the machine slept" in [entry["why"] for entry in world.daemon.logged("slack.reconnecting")]
    assert not world.ledger.query(lambda db: db.scalar(select(AuditEntry).filter_by(action="turn.rescued")))


def test_being_offline_spends_no_attempts_and_catches_up_afterwards(world):
    links = github, slack, model = [Uplink(url) for url in (world.github.url, world.slack.api_url, world.model.url)]
    world.config["models"]["default"]["base_url"] = model.url
    world.start(github={"api_url": github.url, "poll_seconds": 3600}, slack={"api_url": slack.url}).settle()
    thinking, answering = world.model.pause(), world.model.pause()
    world.model.will(answering, says("Sent late."), thinking, None)
    world.github.open_issue("maintainer", "A reply", "@signalbox one")
    answering.wait_until_reached()
    world.github.open_issue("maintainer", "A turn", "@signalbox two")
    thinking.wait_until_reached()
    until(lambda: len(world.github.reactions) == 2)
    for link in links:
        link.cut()
    world.github.open_issue("maintainer", "A look-up", "@signalbox three")
    until(lambda: world.daemon.logged("event.not_routed"))
    answering.release()
    thinking.release()
    world.github.has_webhook = False
    world.github.open_issue("maintainer", "Missed", "@signalbox four")
    for failure in ("write.failed", "turn.failed", "event.not_routed"):  # more often than any cap allows
        until(lambda failure=failure: len(world.daemon.logged(failure)) > 17, failure)
    world.model.otherwise = says("Online.")
    for link in links:
        link.mend()
    until(lambda: len(world.github.posts()) == 4, lambda: str(world.tickets))
    assert [world.github.posts(number) for number in (1, 2, 3, 4)] == [["Sent late."], *[["Online."]] * 3]
    assert not world.ledger.query(lambda db: db.scalar(select(PeriodicTask).where(PeriodicTask.error.is_not(None))))
    for link in links:
        link.close()
