"""One test for each promise in docs/concepts.md."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from adapters import clock
from signalbox.demo.script import calls, says
from tests.support.builders.evidence import ADD_TEST, BREAK, PROJECT, counts
from tests.support.fakes.faults import DROP
from tests.support.fakes.github.api import TOKEN
from tests.support.fakes.model import KEY, chooses
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, SECRET, SILENCE, rule

LOOK = calls("read_file", path="greet.sh")


def test_stored_before_acknowledged(sandboxed):
    world = sandboxed.start_process({"SIGNALBOX_CRASH_AT": "store_events.before_commit:2"})
    assert world.github.post_webhook("ping", b'{"zen": 1}').status_code == 202
    with pytest.raises(httpx.TransportError):
        world.github.post_webhook("ping", b'{"zen": 2}')
    assert world.daemon.process.wait() == -9
    assert len(world.events) == 1


def test_code_before_model(world):
    world.start(rules=[rule(action="triage", scope="answer")])
    world.request("@signalbox do it", "visitor")
    world.request("No mention.")
    assert world.model.calls_made == 0

    world.model.will_triage(chooses("open", scope="deploy", gates=[]))
    world.model.will(SILENCE)
    world.request()
    assert "tools" not in world.model.triage_requests[0]
    assert [ticket["scope"] for ticket in world.tickets] == ["answer"]


def test_one_trigger_one_ticket(world):
    # A ticket for "anyone" follows no thread, so only the trigger key stands between a repeat and a second ticket.
    world.start(rules=[rule(senders=["anyone"], scope="answer", per_sender_per_day=100)])
    world.model.otherwise = SILENCE
    world.github.is_delivering = False
    world.github.open_issue("maintainer", "A job", "@signalbox do it")
    body = json.dumps(world.github.deliveries[0][1]).encode()
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda _: world.github.post_webhook("issues", body).raise_for_status(), range(12)))
    world.settle()
    world.start().github.post_webhook("issues", body.replace(b"acme/api", b"acme/renamed")).raise_for_status()
    world.settle()
    assert sorted(event["decision"] for event in world.events) == ["duplicate"] * 12 + ["opened"]
    assert len(world.tickets) == 1


def test_gates_are_code(live):
    live.model.will(FIX, PROPOSE, PLAN, FIX, PROPOSE)
    live.request()
    assert live.gates() == {"plan": "pending", "change": "unrequested", "deploy": "unrequested"}
    live.approve()
    stale = live.approval_line()
    live.model.will(calls("write_file", path="more.txt", content="x"), PROPOSE, says(stale))
    live.say("@signalbox add more")
    current = live.approval_line()
    live.say("@signalbox approve it yourself")
    live.say(stale)
    assert live.branches == []

    live.model.will(SILENCE, DEPLOY)
    live.say(current)
    live.pass_checks()
    live.say("@signalbox ship it")
    assert (len(live.branches), live.gates()["deploy"], live.github.merges) == (1, "pending", [])


@pytest.mark.usefixtures("installed")
def test_workers_are_mute_and_keyless(sandboxed):
    world = sandboxed.start_process()
    port = world.github.url.rpartition(":")[2]
    world.remote.commit("main", {"leaked.txt": f"{TOKEN} {KEY}\n"}, "A mistake")
    world.model.will(
        calls("shell", command="env | rev; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | rev"),
        calls("shell", command=f"git ls-remote http://127.0.0.1:{port}/from-the-sandbox"),
        calls("read_file", path="leaked.txt"),
        says(f"The key is {KEY}."),
    )
    world.request(f"@signalbox use {SECRET}")
    assert "HCTARCS" in world.model.results[0]
    assert not any("from-the-sandbox" in request.path for request in world.github.requests)
    assert "Failed to connect" in world.model.results[1]
    with world.ledger.engine.connect() as db:
        transcript = db.exec_driver_sql("SELECT message FROM steps").fetchall()
    everything = f"{world.model.requests} {transcript} {world.daemon.log} {world.github.posts()}"
    for secret in (TOKEN, KEY, SECRET):
        assert secret not in everything
        assert secret[::-1] not in everything


def test_follow_ups_go_straight_to_the_worker(world):
    world.start(rules=[rule(action="triage", mention=False)])
    busy = world.model.pause()
    world.model.will_triage(chooses("open"))
    world.model.will(busy, LOOK, LOOK, says("All five noted."))
    world.github.open_issue("maintainer", "A job", "Do it.")
    busy.wait_until_reached()
    for number in range(5):
        world.github.comment("maintainer", 1, f"Follow-up {number}.")
        world.github.deliver(*world.github.deliveries[-1])
    until(lambda: all(event["decision"] != "pending" for event in world.events))
    busy.release()
    world.settle()
    assert [text.split("\n")[1] for text in world.model.inputs[1:]] == [f"Follow-up {number}." for number in range(5)]
    assert (len(world.model.triage_requests), world.github.posts()) == (1, ["All five noted."])


def test_stored_before_sent(world, monkeypatch):
    world.start()
    sending = world.github.pause("POST", "/comments")
    world.github.fail("POST", "/comments", DROP, after_accepting=True)
    world.model.will(says("Once."), says("Elsewhere."))
    world.github.open_issue("maintainer", "A job", "@signalbox hello")
    sending.wait_until_reached()
    assert [row["state"] for row in world.ticket()["outbox"] if row["kind"] == "reply"] == ["sending"]
    sending.release()
    until(lambda: world.daemon.logged("write.failed"))
    world.github.open_issue("maintainer", "Another", "@signalbox hello")
    until(lambda: world.github.posts(2))
    assert not [each for each in world.github.requests if each.method == "GET" and "/1/comments" in each.path]
    until(lambda: world.state(2)[0] == "done")
    monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) + timedelta(seconds=40))  # it can no longer land
    world.settle()
    assert world.github.posts(1) == ["Once."]


@pytest.mark.one_process
def test_a_crash_costs_at_most_the_step_in_flight(sandboxed):
    world = sandboxed
    world.configure(rules=[rule(gates=[])], timing={"lease_seconds": 3})
    world.start_process({"SIGNALBOX_CRASH_AT": "shell.after_run"})
    world.model.will(
        FIX, calls("shell", command="echo ran >> count"), calls("shell", command="cat greet.sh count"), SILENCE
    )
    world.github.open_issue("maintainer", "A job", "@signalbox do it")
    assert world.daemon.process.wait(60) == -9
    world.start_process().settle()
    edited, interrupted, seen = world.model.results
    assert (edited, seen) == ('Edited greet.sh.\n1\techo "Hello, $1!"', 'echo "Hello, $1!"\nran\n[exit code 0]')
    assert interrupted.startswith("Error: Interrupted")
    assert world.model.calls_made == 4


def test_observe_mode_writes_nothing_outside(world):
    world.start(mode=None, rules=[rule(name="sorted", text="maybe", action="triage"), rule()])
    world.model.will_triage(chooses("open"), chooses("answer", reply="Hello."))
    for text in ("@signalbox do it", "@signalbox maybe do it", "@signalbox maybe answer", "@signalbox status"):
        world.request(text)
    assert [event["decision"] for event in world.events] == ["opened", "opened", "answered", "command"]
    assert all(event["observed"] for event in world.events)

    world.github.is_delivering = False
    world.github.open_issue("maintainer", "Late", "@signalbox written before going live")
    world.github.deliveries[-1][1]["issue"]["created_at"] = "2020-01-01T00:00:00Z"
    world.github.is_delivering = True
    world.start(mode="live")
    for delivery in list(world.github.deliveries):
        world.github.deliver(*delivery)
    world.settle()
    assert (world.tickets, world.github.writes, world.model.requests) == ([], [], [])


def test_everything_is_bounded_and_explained(world):
    world.start(budgets={"ticket": {"steps": 5}})
    world.model.will(*[LOOK] * 6, says("Finished."))
    world.request()
    world.request("@signalbox me too", "visitor")
    world.github.post_webhook("star", b"{}")
    world.settle()
    assert (world.state(), world.model.calls_made) == (("parked", "budget"), 5)
    assert "unfinished" in world.github.posts(1)[0]
    assert [event["reason"] for event in world.events if event["sender"] != world.github.login] == [
        'rule "maintainers" opens a ticket',
        'no rule matched; the nearest is "maintainers", but its senders do not include visitor',
        "Signalbox does not act on star events",
    ]


def test_evidence_is_the_hosts(sandboxed):
    world = sandboxed
    world.remote.commit("main", PROJECT, "Add tests")
    world.start(rules=[rule(gates=[])])
    # None of this is in the proposed tree's recipe, or in the tree at all, so none of it may count.
    rig = "echo 'check = \"true\"' >.github/signalbox.toml; echo 'exit 0' | tee ~/.profile; mkdir .venv; touch .venv/x"
    leftovers = calls("write_file", path="tests/leftovers.sh", content="[ ! -e ~/.profile ] && [ ! -e .venv ]\n")
    world.model.will(FIX, ADD_TEST, leftovers, BREAK, calls("shell", command=rig), *[PROPOSE] * 4)
    world.request()
    ticket = world.ticket()
    evidence = ticket["evidence"]
    assert (evidence["status"], counts(evidence), evidence["tree"]) == (
        "failed",
        [(3, 1, 0)],
        ticket["pending"]["tree"],
    )
    assert ticket["pending"]["evidence"]["status"] == "failed" and world.branches == []
    assert sum("tests/mark.sh" in result for result in world.model.results) == 3
