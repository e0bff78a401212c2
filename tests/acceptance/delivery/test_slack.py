"""The outbox and Slack's failures, through the whole daemon."""

import time

import pytest
from sqlalchemy import select

from router import failures
from router.slack.api import client
from rules.events import Place
from signalbox.demo.script import says
from tests.support.fakes.faults import DROP
from tests.support.fakes.slack import thread_of
from tests.support.fakes.slack_server import BOT_TOKEN, rate_limit
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER, RANDOM
from tests.support.rig.waiting import until
from tickets.delivery import outbox
from tickets.models.tables import Outgoing
from tickets.models.writes import Notice
from tickets.queue.retries import RetryPolicy

pytestmark = pytest.mark.with_slack

SHORT_DEADLINE = {"send_seconds": 1}


def queue(world, under, text):
    world.ledger.commit(outbox.post_without_ticket, None, Notice(place=Place(thread=thread_of(under)), text=text))


def rows(world):
    return world.ledger.query(lambda db: db.scalars(select(Outgoing).order_by(Outgoing.id)).all())


def test_writes_that_were_accepted_with_no_answer_are_not_repeated(world):
    world.start(timing=SHORT_DEADLINE).model.will(says("Once."))
    world.slack.fail("chat.postMessage", DROP, after_accepting=True)
    world.slack.fail("chat.postEphemeral", DROP, after_accepting=True)
    world.slack.command(MAINTAINER, "status")
    world.post()
    assert (world.slack.posts(), len(world.slack.whispers)) == (["Once."], 1)
    assert {row.kind: row.state for row in rows(world)} == {"whisper": "unknown", "reaction": "sent", "reply": "sent"}


@pytest.mark.slow
def test_retry_after_is_obeyed_by_every_thread_of_the_channel(live):
    first, second = live.post("one"), live.post("two")
    limit = live.slack.fail("chat.postMessage", rate_limit(2))
    began = time.time()
    queue(live, first, "First.")
    until(lambda: rows(live)[0].error)
    queue(live, second, "Second.")
    live.settle()
    assert (limit.hits, len(live.slack.calls("chat.postMessage"))) == (1, 3)
    assert [float(message["ts"]) >= began + 2 for message in live.slack.messages()] == [True, True]


def test_pacing_costs_no_attempt(world, monkeypatch):
    monkeypatch.setattr(client, "_LONGEST_SLEEP", 0)
    monkeypatch.setattr(failures, "RETRY", RetryPolicy(attempts=1))
    world.start(slack={"posts_per_second": 4})
    for number in range(7):
        queue(world, world.slack.add_message(GENERAL, user=MAINTAINER), f"Number {number}.")
    world.settle()
    times = [float(message["ts"]) for message in world.slack.messages()]
    assert len(times) == 7 and times[-1] - times[0] > 0.7
    assert max(row.epoch for row in rows(world)) > 1 and not world.daemon.logged("write.failed")


def test_an_archived_channel_fails_once_and_other_threads_go_on(live):
    live.model.will(says("Lost."), says("Heard."))
    live.slack.channels[GENERAL]["is_archived"] = True
    live.post()
    live.post(channel=RANDOM)
    assert live.state(1) == ("parked", "delivery failed") and "archived" in live.ticket(1)["detail"]
    assert [call["channel"] for call in live.slack.calls("chat.postMessage")] == [GENERAL, RANDOM]
    assert live.slack.posts() == ["Heard."]


def test_a_revoked_token_is_one_failure_and_no_retry_loop(live):
    live.settle()
    live.slack.tokens.remove(BOT_TOKEN)
    live.slack.requests.clear()
    queue(live, live.post(), "Unheard.")
    live.catch_up()
    assert len(live.slack.requests) in (1, 2)  # a second can leave before the first is refused
    assert len(live.daemon.logged("slack.revoked")) == 1
    assert "SIGNALBOX_SLACK_BOT_TOKEN" in live.events[0]["error"] and rows(live)[0].state == "failed"
