"""Retention removes bulk, and keeps whatever a promise or an auditor needs."""

import json

import pytest
from sqlalchemy import select

from adapters import clock
from signalbox.demo.script import calls, says
from tests.support.builders.ageing import age
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN, REPO
from tickets.admin import retention
from tickets.models.tables import StoredEvent
from tickets.reports import json_output

pytestmark = pytest.mark.slow

DELEGATE = calls("delegate", tasks=[{"name": "look", "task": "Look around."}])


def removals(world):
    return [entry["action"] for entry in world.ticket()["audit"]].count("transcript.removed")


def test_old_payloads_and_transcripts_go_while_duplicates_the_audit_trail_and_reopening_hold(world, empty_url):
    world.start(database_url=empty_url)
    world.model.will_for_task("Look around", says("A needle."), says("A thread."))
    world.model.will(DELEGATE, says("Found it."), PLAN)
    world.request("@signalbox find it")
    world.request()
    before, waiting = world.ticket(), world.ledger.query(json_output.full_report, 2, with_transcript=True)
    world.ledger.commit(age)

    world.start(retention={"payload_days": 30, "transcript_days": 30})
    until(lambda: removals(world))

    assert world.ledger.query(retention.with_old_transcripts, clock.after(-30 * 86_400), 10) == []
    assert not any(world.ledger.query(lambda db: db.scalars(select(StoredEvent.payload)).all()))
    after = world.ledger.query(json_output.full_report, 1, with_transcript=True)
    assert "needle" not in str(after)
    assert after["audit"][: len(before["audit"])] == before["audit"]
    assert (after["usage"], after["mandates"], removals(world)) == (before["usage"], before["mandates"], 1)
    assert world.ledger.query(json_output.full_report, 2, with_transcript=True)["transcript"] == waiting["transcript"]
    world.github.deliver(*world.github.deliveries[0])
    world.settle()
    assert world.events[-1]["decision"] == "duplicate"

    world.model.will(DELEGATE, says("Found more."))
    world.say("@signalbox look again")
    assert "find it" in world.model.inputs[0] and "its steps were since removed" in world.model.inputs[1]
    assert "A thread." in world.model.results[-1]
    assert world.github.posts(1)[-1] == "Found more."


def test_why_admits_that_it_cannot_find_a_deletion_without_its_payload(live):
    number = live.request("Nobody is mentioned.")
    live.say("Nor here.", number=number)
    name, payload, *_ = live.github.deliveries[-1]
    link = f"https://github.com/{REPO}/issues/{number}#issuecomment-987654"
    live.github.deliver(
        name, payload | {"action": "deleted", "comment": payload["comment"] | {"id": 987654, "html_url": link}}
    )
    live.settle()
    assert "does not act on issue_comment.deleted" in live.cli("why", link).stdout

    live.ledger.commit(retention.remove_payloads, clock.now(), 10)

    assert "once retention has removed its payload" in json.loads(live.cli("why", link, "--json").stdout)["summary"]


@pytest.mark.parametrize("backend", ["postgresql"])
def test_a_router_removes_the_workspaces_from_before_it_had_hosts(world, empty_url, redis):
    world.start(database_url=empty_url).model.will(says("Found it."))
    world.request("@signalbox find it")
    workspace = world.workspace
    world.daemon.stop()
    world.ledger.commit(age)

    world.start(redis_url=redis.url)

    until(lambda: not workspace.exists(), "the workspace to go")
