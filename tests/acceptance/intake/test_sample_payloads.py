import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from router.github.events import read_delivery
from tests.support.fakes.model import chooses
from tests.support.rig.parts import program, sample_payloads
from tests.support.rig.world import SILENCE, World, rule
from tickets.models.tables import LiveRule

pytestmark = pytest.mark.slow

RULES = [
    rule(name="issues", events=["issues.opened", "pull_request.opened"], senders=["Codertocat"], mention=False),
    rule(name="labels", events=["*.labeled"], senders=["Codertocat"], mention=False),
    rule(name="comments", events=["issue_comment.*"], senders=["Codertocat"], mention=False, action="triage"),
]


@pytest.fixture
def samples():
    return sorted(sample_payloads().glob("*/*.json"))


@pytest.fixture
def world(_sealed_environment, tmp_path, monkeypatch):
    program("bwrap")
    world = World(tmp_path, monkeypatch, "Codertocat/Hello-World")
    world.github.is_delivering, world.github.repository["id"] = False, 186853002
    world.github.open_issue("Codertocat", "The samples' issue", None)
    world.github.open_pull("Codertocat", "The samples' pull request", {"README.md": "x\n"})
    world.configure(worker={"sandbox": "bubblewrap"})
    yield world
    world.close()


def post_each_five_times(world, samples):
    """Twice as a redelivery with the same id, and three times with new ones."""
    # The samples are years old, and events from before a rule went live are only observed.
    world.ledger.commit(lambda db: db.execute(update(LiveRule).values(since=datetime(2000, 1, 1, tzinfo=UTC))))
    deliveries = [(file, f"{number}-{copy}") for number, file in enumerate(samples) for copy in (0, 0, 1, 2, 3)]
    random.Random(1).shuffle(deliveries)

    def post(delivery):
        file, delivery_id = delivery
        return world.github.post_webhook(file.parent.name, file.read_bytes(), **{"X-GitHub-Delivery": delivery_id})

    with ThreadPoolExecutor(32) as pool:
        statuses = Counter(answer.status_code for answer in pool.map(post, deliveries))
    world.settle()
    assert statuses == {202: 4 * len(samples), 200: len(samples)}
    events = world.events
    assert len(events) == 4 * len(samples)
    assert [event for event in events if event["error"] or event["reason"] in ("", "waiting to be routed")] == []
    print(len(samples), "samples:", Counter(event["decision"].value for event in events))
    return events


def test_what_the_rules_drop_costs_no_model_call(world, samples):
    world.start_process(rules=[rule(action="triage")])
    events = post_each_five_times(world, samples)
    assert {event["decision"] for event in events} == {"dropped"}
    assert (world.model.calls_made, world.github.requests) == (0, [])


def test_what_the_rules_allow_opens_one_ticket_a_thread(world, samples):
    world.model.otherwise = SILENCE
    world.model.will_triage(*[chooses("ignore")] * 5)
    world.start_process(rules=RULES)
    events = post_each_five_times(world, samples)
    allowed = {event["thread"] for event in events if event["decision"] not in ("dropped", "duplicate", "ignored")}
    assert sorted(ticket["thread"] for ticket in world.tickets) == sorted(allowed)
    assert {"github:codertocat/hello-world#1", "github:codertocat/hello-world#2"} <= allowed
    delivered = [entry for ticket in world.tickets for entry in world.ticket(int(ticket["id"][2:]))["audit"]]
    # An edit is a message only if it overtakes the comment that it edits.
    assert sum(entry["action"] == "message.delivered" for entry in delivered) == sum(
        event["decision"] in ("opened", "forwarded") and not event["reason"].startswith("an edit,") for event in events
    )


def test_observe_explains_every_sample_and_stores_nothing(world, samples):
    world.configure(rules=RULES)
    done = world.cli("observe", sample_payloads(), "--json")
    reports = json.loads(done.stdout)
    assert done.returncode == 0
    assert [report["kind"].partition(".")[0] for report in reports] == [file.parent.name for file in samples]
    assert all(report["reason"] for report in reports)
    assert {report["decision"] for report in reports} == {"dropped", "duplicate", "opened", "triage"}
    assert not (world.folder / ".signalbox").exists()


def test_ci_samples_are_results_in_their_commits_thread(samples):
    finished = [file for file in samples if file.parent.name == "status" or file.name.startswith("completed.")]
    for name in ("check_run", "check_suite", "workflow_run", "status"):
        payloads = [json.loads(file.read_bytes()) for file in finished if file.parent.name == name]
        assert payloads
        for payload in payloads:
            result = payload.get(name, payload)
            outcome = "state" if name == "status" else "conclusion"
            result[outcome] = "success"
            green = read_delivery(name, "", b"", payload).event
            commit = result.get("head_sha") or result["sha"]
            assert green.thread == f"github:{payload['repository']['full_name'].lower()}@{commit}"
            assert not (green.has_failed or green.breaks_default_branch)

            result[outcome] = "failure"
            red = read_delivery(name, "", b"", payload).event
            is_elsewhere = result.get("check_suite", result).get("head_branch") == "changes"
            assert (red.has_failed, red.key.endswith(f":red:{commit}")) == (True, not is_elsewhere)

            if name == "workflow_run":
                result["head_repository"]["id"] += 1
                assert not read_delivery(name, "", b"", payload).event.breaks_default_branch
