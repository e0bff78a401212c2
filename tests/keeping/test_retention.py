"""Retention removes bulk, and keeps whatever a promise or an auditor needs."""

import pytest
from sqlalchemy import select

from signalbox.demo.script import calls, says
from tests.keeping.ageing import age
from tests.rig.waiting import until
from tests.rig.world import PLAN
from tickets import reports
from tickets.schema import StoredEvent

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
    before, waiting = world.ticket(), world.ledger.query(reports.full_report, 2, with_transcript=True)
    world.ledger.commit(age)

    for _ in range(2):
        world.start(retention={"payload_days": 30, "transcript_days": 30})
        until(lambda: removals(world))

    assert not any(world.ledger.query(lambda db: db.scalars(select(StoredEvent.payload)).all()))
    after = world.ledger.query(reports.full_report, 1, with_transcript=True)
    assert "needle" not in str(after)
    assert after["audit"][: len(before["audit"])] == before["audit"]
    assert (after["usage"], after["mandates"], removals(world)) == (before["usage"], before["mandates"], 1)
    assert world.ledger.query(reports.full_report, 2, with_transcript=True)["transcript"] == waiting["transcript"]
    world.github.deliver(*world.github.deliveries[0])
    world.settle()
    assert world.events[-1]["decision"] == "duplicate"

    world.model.will(DELEGATE, says("Found more."))
    world.say("@signalbox look again")
    assert "find it" in world.model.inputs[0] and "its steps were since removed" in world.model.inputs[1]
    assert "A thread." in world.model.results[-1]
    assert world.github.posts(1)[-1] == "Found more."
