import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlencode, urlsplit

import httpx
import pytest

from router.routing.briefing import Briefing
from signalbox.demo.script import says
from tests.support.fakes.faults import error
from tests.support.rig.waiting import until
from tests.support.rig.world import SILENCE

pytestmark = pytest.mark.slow


@pytest.fixture
def mention(live):
    """The payload of a maintainer's request, not yet delivered."""
    live.github.is_delivering = False
    live.github.open_issue("maintainer", "A question", "@signalbox what does greet.sh do? Ünïcode & 100%+")
    live.github.is_delivering = True
    return live.github.deliveries[-1][1]


def post(world, payload, event="issues", **headers):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return world.github.post_webhook(event, body, **headers)


def test_githubs_published_signature_is_accepted(world, monkeypatch):
    monkeypatch.setenv("SIGNALBOX_GITHUB_WEBHOOK_SECRET", "It's a Secret to Everybody")
    world.start()
    signature = {"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    assert post(world, b"Hello, World!").status_code == 401
    assert post(world, b"Hello, World!", **signature).status_code == 400  # past the signature, but not JSON


def test_what_is_refused_is_not_stored(live, mention):
    cases = [
        (401, mention, {"X-Hub-Signature-256": ""}),
        (401, mention, {"X-Hub-Signature-256": "sha256=" + "0" * 64}),
        (401, mention, {"X-Hub-Signature-256": b"sha256=\xe9"}),
        (400, mention, {"X-GitHub-Delivery": ""}),
        (400, mention, {"X-GitHub-Event": ""}),
        (400, mention, {"X-GitHub-Delivery": "x" * 201}),
        *((400, body, {}) for body in (b"", b"{", b"[]", b"null", b"\xff\xfe\xfd", b"payload=", b"[" * 200_000)),
    ]
    answers = [post(live, body, **headers) for _, body, headers in cases]
    assert [answer.status_code for answer in answers] == [status for status, _, _ in cases]
    assert all(answer.json()["error"] for answer in answers)
    assert live.events == []


def test_without_a_secret_nothing_is_accepted(world, monkeypatch):
    monkeypatch.setenv("SIGNALBOX_GITHUB_WEBHOOK_SECRET", "")
    world.start()
    world.github.secret = ""
    answer = post(world, {})
    assert answer.status_code == 401
    assert "SIGNALBOX_GITHUB_WEBHOOK_SECRET" in answer.json()["error"]


def raw_exchange(world, head, *chunks):
    address = urlsplit(world.daemon.url)
    with socket.create_connection((address.hostname, address.port), timeout=20) as connection:
        connection.sendall(f"POST /webhooks/github HTTP/1.1\r\nHost: test\r\n{head}\r\n\r\n".encode())
        for chunk in chunks:
            connection.sendall(chunk)
        return connection.recv(200)


def test_a_declared_size_over_25_mb_is_refused_before_any_of_it_is_sent(live):
    assert raw_exchange(live, f"Content-Length: {25 * 2**20 + 1}").startswith(b"HTTP/1.1 413")


def test_a_stream_over_25_mb_is_refused_before_it_ends(live):
    megabyte = b"100000\r\n" + b" " * 2**20 + b"\r\n"
    assert raw_exchange(live, "Transfer-Encoding: chunked", *[megabyte] * 25, b"1\r\n \r\n").startswith(b"HTTP/1.1 413")


def test_a_body_of_exactly_25_mb_is_stored(live):
    assert post(live, b"{}".ljust(25 * 2**20), "push").status_code == 202


@pytest.mark.one_process
def test_a_locked_database_is_a_503_and_the_redelivery_is_stored(live, mention):
    with closing(sqlite3.connect(live.folder / ".signalbox" / "ledger.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert post(live, mention, **{"X-GitHub-Delivery": "once"}).status_code == 503
        live.model.will(SILENCE)
    assert post(live, mention, **{"X-GitHub-Delivery": "once"}).is_success
    live.settle()
    assert [event["decision"] for event in live.events] == ["opened"]


def test_a_form_encoded_delivery_is_read(live, mention):
    live.model.will(says("It greets."))
    form = urlencode({"payload": json.dumps(mention)}).encode()
    assert post(live, form, **{"Content-Type": "application/x-www-form-urlencoded"}).status_code == 202
    live.settle()
    assert "Ünïcode & 100%+" in live.model.inputs[0]


def test_a_redelivery_is_acknowledged_and_not_stored_again(live, mention):
    live.model.will(SILENCE)
    answers = [post(live, mention, **{"X-GitHub-Delivery": "same"}) for _ in range(2)]
    assert [(each.status_code, each.json()["status"]) for each in answers] == [(202, "stored"), (200, "duplicate")]
    live.settle()
    assert len(live.events) == 1


def test_a_burst_of_deliveries_is_stored_whole(live):
    with ThreadPoolExecutor(24) as pool:
        answers = list(pool.map(lambda number: post(live, {"zen": number}, "ping").status_code, range(240)))
    assert answers == [202] * 240
    assert len(live.events) == 240


def test_odd_payloads_are_handled_or_dropped_with_a_reason(live, mention):
    issue = mention["issue"]
    cases = [
        ("issues", mention | {"issue": issue | {"body": None}}, "it needs a mention"),
        ("sponsorship", mention, "does not act on sponsorship.opened events"),
        ("issues", mention | {"action": 7}, "does not act on issues events"),
        ("issues", mention | {"sender": None}, "account was deleted"),
        ("issues", mention | {"sender": {"login": "ghost", "id": 10137}}, "account was deleted"),
        ("issues", mention | {"issue": None}, "set aside: the payload cannot be read (it has no issue"),
        ("issues", mention | {"issue": issue | {"number": "seven"}}, "cannot be read (issue.number"),
        ("issues", mention | {"issue": issue | {"created_at": "0001-01-01T00:00:00+14:00"}}, "cannot be read"),
        ("issues", mention | {"repository": {"id": 1, "full_name": "../../etc"}}, "(repository.full_name"),
        ("issues", mention | {"issue": issue | {"body": "nul \0 and half \ud800", "user": None}}, "needs a mention"),
    ]
    assert [post(live, payload, event).status_code for event, payload, _ in cases] == [202] * len(cases)
    live.settle()
    for event, (_, _, reason) in zip(live.events, cases, strict=True):
        assert event["decision"] == "dropped"
        assert reason in event["reason"]


def test_an_event_that_cannot_be_processed_is_set_aside_and_blocks_nothing(live, monkeypatch):
    live.expects_crashes = True
    real = Briefing.request
    monkeypatch.setattr(Briefing, "request", lambda it, prompt: real(it, prompt) if "ok" in it.event.text else 1 / 0)
    live.model.will(SILENCE)
    live.github.open_issue("maintainer", "First", "@signalbox poison")
    live.say("@signalbox ok")
    first, second = live.events
    assert (first["decision"], first["error"]) == ("dropped", "ZeroDivisionError: division by zero")
    assert (second["decision"], len(live.tickets)) == ("opened", 1)

    monkeypatch.setattr(Briefing, "request", real)
    live.model.will(SILENCE)
    assert live.cli("retry", "E-1").returncode == 0
    live.settle()
    assert (live.events[0]["decision"], live.events[0]["error"]) == ("forwarded", None)


def test_a_failed_look_up_leaves_the_event_pending_and_holds_up_no_other_thread(world):
    world.start(timing={"retry_seconds": 0.2})
    outage = world.github.fail("GET", "/maintainer/permission", error(502, "Bad Gateway"), times=None)
    world.model.will(says("For the reviewer."), says("For the maintainer."))
    world.github.open_issue("maintainer", "First", "@signalbox hello")
    world.github.open_issue("reviewer", "Second", "@signalbox hello")
    until(lambda: world.github.posts(2) and outage.hits > 1)
    assert world.events[0]["decision"] == "pending"
    assert "cannot look up maintainer's permission on acme/api" in world.events[0]["reason"]
    outage.clear()
    world.settle()
    assert world.github.posts(1) == ["For the maintainer."]


def test_health_routes_answer_and_everything_else_asks_for_a_sign_in(live):
    with httpx.Client(base_url=live.daemon.url, trust_env=False) as client:
        answers = {path: client.get(path).status_code for path in ("/healthz", "/readyz", "/docs", "/openapi.json")}
    assert answers == {"/healthz": 200, "/readyz": 200, "/docs": 303, "/openapi.json": 303}
