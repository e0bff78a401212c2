import sqlite3
from contextlib import closing

import pytest

from adapters import clock
from signalbox.demo.script import says
from signalbox.demo.serving import Response
from tests.support.fakes.slack_server import APP_TOKEN
from tests.support.fakes.slack_workspace import MAINTAINER
from tests.support.rig.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

# The fake has half of this to answer a ping, even on a busy machine.
_PING_SECONDS = 4


@pytest.fixture
def live(world):
    world.use_socket_mode().start().settle()
    return world


@pytest.fixture
def muted(world):
    """Its socket has worked, and still answers pings, but delivers no post."""
    world.use_socket_mode().start(slack={"ping_seconds": _PING_SECONDS}).settle()
    assert send_a_pin(world.slack).result(30)
    world.slack.connections[0].delivers = False
    return world


def send_a_pin(slack, connection=None):
    return slack.send_envelope("events_api", slack.callback({"type": "pin_added"}), connection)


def reconnected(world):
    until(lambda: len(world.daemon.logged("slack.connected")) > 1, "a second connection")
    return world.daemon.logged("slack.reconnecting")[0]["why"]


def is_still_connected(world):
    world.slack.send_frame({"type": "disconnect", "reason": "warning"})
    return reconnected(world) == "Slack is closing it (warning)"


def let_it_become_overdue(message):
    until(lambda: clock.now().timestamp() > float(message["ts"]) + _PING_SECONDS, "the message to be overdue")


@pytest.mark.one_process
def test_an_envelope_is_acknowledged_only_once_it_is_stored(live):
    with closing(sqlite3.connect(live.ledger.engine.url.database, isolation_level=None, timeout=30)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        ack = send_a_pin(live.slack)
        with pytest.raises(TimeoutError):
            ack.result(0.5)
    assert ack.result(30) and [event["kind"] for event in live.events] == ["pin_added"]


def test_a_burst_is_stored_in_order_whatever_junk_it_holds(live):
    slack, kinds = live.slack, [f"kind_{number}" for number in range(250)]
    for junk in ("not JSON", "[]", {"type": "surprise"}, {"envelope_id": 7}):
        slack.send_frame(junk)
    acks = [slack.send_envelope("events_api", slack.callback({"type": kind})) for kind in kinds]
    acks.append(slack.send_envelope("surprise", None))
    assert all(ack.result(30) for ack in acks)
    assert [event["kind"] for event in live.events] == [*kinds, "surprise"]


def test_a_slash_command_is_answered(live):
    live.command("status")
    assert len(live.slack.whispered(MAINTAINER)) == 1


def test_after_a_warning_the_old_socket_is_still_heard_beside_the_new(live):
    [old] = live.slack.connections
    live.slack.send_frame({"type": "disconnect", "reason": "warning"})
    assert reconnected(live) == "Slack is closing it (warning)"
    assert send_a_pin(live.slack, old).result(30)


def test_a_silent_socket_is_replaced_and_what_it_missed_is_fetched(muted):
    muted.model.will(says("Found."))
    asked = muted.slack.post(MAINTAINER, "@signalbox anyone there?")
    muted.slack.connections[0].answers_pings = False
    assert reconnected(muted) == "a ping went unanswered"
    assert until(lambda: muted.slack.posts(asked)) == ["Found."]


@pytest.mark.parametrize("found", ["at once", "late"])
def test_a_socket_that_answers_pings_but_delivers_nothing_is_replaced(muted, found):
    missed = muted.slack.post(MAINTAINER, "anyone there?")
    if found == "late":
        let_it_become_overdue(missed)
    muted.catch_up()
    assert reconnected(muted) == "it failed to deliver a message"
    assert clock.now().timestamp() > float(missed["ts"]) + _PING_SECONDS


def test_a_socket_that_has_delivered_since_the_missed_message_is_kept(muted):
    missed = muted.slack.post(MAINTAINER, "this went to another router")
    assert send_a_pin(muted.slack).result(30)
    let_it_become_overdue(missed)
    muted.catch_up()
    assert muted.events[-1]["kind"] == "message" and is_still_connected(muted)


def test_a_socket_that_catching_up_only_overtook_is_kept(muted):
    muted.settle()
    for slack_is_ahead_by in (0, 3):
        late = muted.slack.post(MAINTAINER, "this is on its way", ago=-slack_is_ahead_by)
        muted.catch_up()
        assert muted.events[-1]["kind"] == "message"
        assert send_a_pin(muted.slack).result(30)
    let_it_become_overdue(late)
    assert is_still_connected(muted)


def test_reconnecting_backs_off_and_logs_no_address(world):
    world.use_socket_mode().start(timing={"retry_seconds": 0.1})
    for answer in (Response(503, b""), Response(200, {"ok": True, "url": "ws://["})):
        world.slack.fail("apps.connections.open", answer)
    world.slack.drop_sockets()
    reconnected(world)
    assert [entry["in_seconds"] for entry in world.daemon.logged("slack.reconnecting")] == [0.1, 0.2, 0.4]
    assert "ticket-" not in world.daemon.text


def test_a_revoked_app_token_is_reported_once_and_the_daemon_goes_on(live):
    live.slack.tokens.remove(APP_TOKEN)
    live.slack.drop_sockets()
    assert "SIGNALBOX_SLACK_APP_TOKEN" in until(lambda: live.daemon.logged("slack.revoked"))[0]["fix"]
    live.model.will(says("Still here."))
    live.slack.post(MAINTAINER, "@signalbox anyone there?")
    live.catch_up()
    assert (live.slack.posts(), len(live.slack.calls("apps.connections.open"))) == (["Still here."], 2)
