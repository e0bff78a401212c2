import socket
import time
from datetime import timedelta

import pytest
from aiohttp.http_writer import StreamWriter

from adapters import clock
from router.failures import Deferred, Refused, Revoked, TryLater, Uncertain
from router.slack import reads
from router.slack.api.client import PostThrottle, socket_url
from router.slack.manifest import BOT_SCOPES
from router.slack.settings import SlackSettings
from rules.events import Exposure
from signalbox.demo.serving import Response
from tests.support.fakes.faults import DROP
from tests.support.fakes.slack_server import APP_TOKEN, BOT_TOKEN, rate_limit, refusal
from tests.support.fakes.slack_workspace import (
    GENERAL,
    GUEST,
    MAINTAINER,
    OTHER_BOT,
    OUTSIDER,
    PRIVATE,
    RANDOM,
    TEAM,
    dm_of,
)

HTML, JSON = {"Content-Type": "text/html"}, {"Content-Type": "application/json"}


def post(client, channel=GENERAL, seconds=30):
    blocks = [{"type": "markdown", "text": "hi"}]
    return client.write("chat.postMessage", clock.after(seconds), channel=channel, text="hi", blocks=blocks)


@pytest.mark.parametrize(
    ("answer", "of_write", "of_read"),
    [
        (DROP, Uncertain, TryLater),
        (Response(503, b"<html>", HTML), Uncertain, TryLater),
        (Response(200, b"<html>Sign in", HTML), Uncertain, TryLater),
        (Response(200, b'{"ok": tr', JSON), Uncertain, TryLater),
        (Response(200, b"OK", {"Content-Type": "text/plain"}), Uncertain, TryLater),
        (Response(200, [1]), Uncertain, TryLater),
        (refusal("internal_error"), Uncertain, TryLater),
        (refusal("accesslimited"), TryLater, TryLater),
        (refusal("ratelimited"), TryLater, TryLater),
        (Response(429, b"", {"Retry-After": "soon"}), TryLater, TryLater),
        (Response(404, b"<html>", HTML), Refused, Refused),
        (refusal("is_archived"), Refused, Refused),
        (refusal("account_inactive"), Revoked, Revoked),
    ],
)
def test_a_failure_is_sorted_by_what_is_safe_next_and_never_repeated(run, client, fake, answer, of_write, of_read):
    fake.fail("", answer, times=9)
    with pytest.raises(of_write):
        run(post(client))
    with pytest.raises(of_read):
        run(client.read("auth.test"))
    assert len(fake.calls("chat.postMessage")) == 1 and len(fake.calls("auth.test")) <= 1


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"error": "file_uploads_disabled"}, "the workspace allows no files"),
        ({"error": "invalid_auth"}, "allowed IP ranges"),
        ({"error": "invalid_arguments", "response_metadata": {"messages": ["[ERROR] bad ts"]}}, r"\): bad ts$"),
    ],
)
def test_a_refusal_names_its_cause(run, client, fake, answer, cause):
    fake.fail("", Response(200, {"ok": False} | answer))
    with pytest.raises((Refused, Revoked), match=cause):
        run(post(client))


@pytest.fixture
def deaf_url():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}"


def test_a_write_that_could_not_connect_has_not_happened(run, connect, deaf_url):
    with pytest.raises(TryLater, match="cannot be reached"):
        run(post(connect(deaf_url)))


def test_a_proxy_is_used_unless_the_host_is_exempt(run, connect, fake, deaf_url, monkeypatch):
    monkeypatch.setenv("http_proxy", fake.url)
    monkeypatch.setenv("no_proxy", "")
    assert run(post(connect(f"{deaf_url}/api/")))["ok"]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(TryLater, match="cannot be reached"):
        run(post(connect(f"{deaf_url}/api/")))


def test_a_write_that_times_out_may_have_happened(run, connect, fake):
    fake.pause("chat.postMessage")
    with pytest.raises(Uncertain):
        run(post(connect(fake.api_url, seconds=0.5)))


def test_nothing_is_transmitted_after_the_deadline(run, client, fake):
    with pytest.raises(TryLater, match="deadline"):
        run(post(client, seconds=-1))
    run(client.read("auth.test"))
    assert [request.path for request in fake.requests] == ["auth.test"]


def test_a_deadline_that_passes_between_the_headers_and_the_body_stops_the_write(run, client, fake, monkeypatch):
    later, write_headers = clock.after(3600), StreamWriter.write_headers

    async def then_freeze(*args):
        await write_headers(*args)
        monkeypatch.setattr(clock, "now", lambda: later)

    monkeypatch.setattr(StreamWriter, "write_headers", then_freeze)
    with pytest.raises(TryLater, match="deadline"):
        run(post(client))
    assert not fake.requests


def test_a_rate_limit_holds_its_own_method_until_it_ends(run, client, fake, monkeypatch):
    fake.fail("users.info", rate_limit(30))
    for expected in (TryLater, Deferred):
        with pytest.raises(expected) as failure:
            run(client.read("users.info", user=MAINTAINER))
        assert 25 < failure.value.after <= 30
    run(client.read("auth.test"))
    later = clock.now() + timedelta(seconds=31)
    monkeypatch.setattr(clock, "now", lambda: later)
    run(client.read("users.info", user=MAINTAINER))
    assert len(fake.calls("users.info")) == 2


def test_a_limit_on_posting_holds_only_its_channel(run, client, fake):
    fake.fail("chat.postMessage", rate_limit(30))
    for expected in (TryLater, Deferred):
        with pytest.raises(expected):
            run(post(client))
    assert run(post(client, RANDOM))["ok"]


def test_a_revoked_token_is_not_tried_again(run, client, fake):
    fake.tokens.remove(BOT_TOKEN)
    for call in (client.read("auth.test"), post(client)):
        with pytest.raises(Revoked, match="replace SIGNALBOX_SLACK_BOT_TOKEN"):
            run(call)
    assert len(fake.requests) == 1


def test_pacing_allows_a_burst_and_then_defers(run):
    throttle = PostThrottle(per_second=0.1)
    for channel in ("C1", "C1", "C1", "C2"):
        run(throttle.take_turn(channel))
    with pytest.raises(Deferred) as failure:
        run(throttle.take_turn("C1"))
    assert 5 < failure.value.after <= 10


def test_pacing_spaces_posts_out(run):
    throttle, began = PostThrottle(per_second=50), time.monotonic()
    for _ in range(8):
        run(throttle.take_turn("C1"))
    assert time.monotonic() - began >= 0.099


def test_it_can_say_what_each_token_is_good_for(run, client, fake):
    settings = SlackSettings(api_url=fake.api_url)
    assert run(client.scopes()) == set(BOT_SCOPES)
    assert run(socket_url(settings, APP_TOKEN, 10)).startswith("ws://")
    with pytest.raises(Revoked, match="SIGNALBOX_SLACK_APP_TOKEN"):
        run(socket_url(settings, "xapp-mistyped", 10))


def test_only_full_members_of_this_workspace_have_standing(run, client, fake):
    fake.add_user("U0LEFT", deleted=True)
    fake.add_user("U0STRANGER", is_stranger=True)
    fake.add_user("U0GRID", team_id="T0SISTER", enterprise_user={"teams": ["T0SISTER", TEAM]})
    expected = {
        MAINTAINER: "member",
        "U0GRID": "member",
        GUEST: "guest",
        OUTSIDER: "outsider",
        "U0STRANGER": "outsider",
    }
    expected |= {OTHER_BOT: "bot", "U0LEFT": "none", "U0NOBODY": "none"}
    assert {user: run(reads.membership(client, user)) for user in expected} == expected


def test_a_channel_that_cannot_be_seen_counts_as_closed(run, client, fake):
    fake.dm(MAINTAINER, "hi")
    found = [run(reads.exposure(client, channel)) for channel in (GENERAL, PRIVATE, dm_of(MAINTAINER), "C0UNSEEN")]
    assert found == [Exposure.TEAM, Exposure.CLOSED, Exposure.DIRECT, Exposure.CLOSED]


@pytest.mark.parametrize(
    ("address", "is_own"),
    [
        ("https://hooks.slack.com/commands/1", True),
        ("http://hooks.slack.com/commands/1", False),
        ("https://hooks.slack.com:8443/commands/1", False),
        ("https://hooks.slack.com.example/commands/1", False),
        ("https://hooks.slack.com@other.example/", False),
        ("https://files.slack.com/commands/1", False),
        ("https://[", False),
        ("", False),
    ],
)
def test_an_address_from_a_payload_must_be_slacks_own(client, address, is_own):
    assert (client.transport.own_address(address, "hooks") is not None) == is_own
