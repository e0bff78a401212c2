import json
import sqlite3
from contextlib import closing

import pytest

from router.slack.webhook import ACK_SECONDS, MAX_BODY_BYTES
from signalbox.demo.script import says
from tests.support.fakes.slack import SIGNING_SECRET, VERIFICATION_TOKEN, http_body, signed
from tests.support.fakes.slack_server import BOT_TOKEN
from tests.support.fakes.slack_workspace import BOT, GENERAL, MAINTAINER

pytestmark = pytest.mark.with_slack


def mention(slack):
    message = slack.add_message(GENERAL, user=MAINTAINER, text=f"<@{BOT}> why?")
    return http_body(slack.callback(message | {"channel_type": "channel"}))


@pytest.fixture
def live(world):
    """With no catching up, so that only the webhook brings events."""
    return world.start(slack={"catch_up_seconds": 0})


def test_a_bad_or_stale_signature_gets_401(live):
    body = mention(live.slack)
    wrong = [{}, signed(body, "another secret"), signed(body + b" "), signed(body, age=310), signed(body, age=-310)]
    wrong += [signed(body) | {"X-Slack-Request-Timestamp": sent_at} for sent_at in ("now", "9" * 400)]
    wrong += [signed(body) | {"X-Slack-Signature": "v0=é".encode()}]
    assert [live.slack.send_http(body, headers).status_code for headers in wrong] == [401] * len(wrong)
    assert live.events == []


def test_with_no_secret_nothing_is_accepted(world, monkeypatch):
    monkeypatch.delenv("SIGNALBOX_SLACK_SIGNING_SECRET")
    body = mention(world.start().slack)
    assert [world.slack.send_http(body, signed(body, key)).status_code for key in ("", SIGNING_SECRET)] == [401, 401]
    assert "SIGNALBOX_SLACK_APP_TOKEN" in world.daemon.logged("setup.slack")[0]["fix"]


def test_what_is_malformed_or_too_large_is_refused(live):
    bodies = [b"", b"null", b"[]", b"{}", b'{"type": ', b"payload=%7B", b"payload=1", b"a=%ff", b"[" * 100_000]
    assert [live.slack.send_http(body).status_code for body in bodies] == [400] * len(bodies)
    assert live.slack.send_http(b" " * (MAX_BODY_BYTES + 1)).status_code == 413
    assert live.events == []


def test_the_request_url_is_verified(live):
    answer = live.slack.send_http(http_body({"type": "url_verification", "challenge": "abc"}))
    assert (answer.status_code, answer.json()) == (200, {"challenge": "abc"})


def test_unknown_events_and_subtypes_are_recorded_and_dropped(live):
    for event in ({"type": "pin_added"}, {"type": "message", "subtype": "huddle_thread"}, {"type": "message"}):
        assert live.slack.deliver(live.slack.callback(event))
    assert [(event["decision"], event["reason"]) for event in live.events] == [
        ("dropped", "Signalbox does not act on pin_added events"),
        ("dropped", "Signalbox does not act on messages of the subtype huddle_thread"),
        ("dropped", "set aside: the payload cannot be read (channel: Field required)"),
    ]


@pytest.mark.one_process
def test_a_locked_database_gets_a_503_in_time_and_the_retry_is_handled(live):
    live.model.will(says("Because."))
    body = mention(live.slack)
    with closing(sqlite3.connect(live.ledger.engine.url.database, isolation_level=None, timeout=30)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert live.slack.send_http(body).status_code == 503
    (refusal,) = live.daemon.logged("webhook.not_stored")
    assert f"did not answer in {ACK_SECONDS} seconds" in refusal["error"]
    assert ACK_SECONDS < 3  # what Slack allows
    assert live.slack.send_http(body, signed(body) | {"X-Slack-Retry-Num": "1"}).status_code == 200
    live.settle()
    assert live.slack.posts() == ["Because."]


def test_slack_is_acknowledged_while_every_worker_waits_for_the_model(world):
    world.start(worker={"slots": 1}, slack={"catch_up_seconds": 0})
    hang, world.model.otherwise = world.model.pause(), says("At last.")
    world.model.will(hang, says("At last."))
    world.slack.post(MAINTAINER, "@signalbox the first")
    hang.wait_until_reached()
    assert [world.slack.send_http(mention(world.slack)).status_code for _ in range(5)] == [200] * 5


@pytest.mark.one_process
def test_no_credential_is_stored_or_logged(live):
    live.model.will(says("Because."))
    live.post()
    live.command("status")
    live.daemon.stop()
    kept = b"".join(file.read_bytes() for file in (live.folder / ".signalbox").glob("*.*") if file.is_file())
    kept += json.dumps(live.daemon.log).encode()
    assert b"fix the greeting" in kept
    assert not [secret for secret in (VERIFICATION_TOKEN, BOT_TOKEN, SIGNING_SECRET) if secret.encode() in kept]
