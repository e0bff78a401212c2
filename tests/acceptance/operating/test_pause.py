"""A pause stops all work and outside writes, and loses nothing."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from adapters import clock
from signalbox.demo.script import calls, says
from tests.support.rig.console import Api
from tests.support.rig.waiting import until
from tickets.admin import operator
from tickets.models.states import JobState
from tickets.models.tables import Job, Outgoing, StoredEvent, Ticket
from tickets.queue import pause

pytestmark = pytest.mark.slow


def claims(db):
    return [sum(db.scalars(select(table.epoch))) for table in (StoredEvent, Ticket, Outgoing, Job)]


@pytest.mark.main_flow
def test_a_pause_ends_a_running_command_holds_an_approved_push_and_outlasts_a_restart(live):
    live.reach_change_gate()
    started = live.folder / "started"
    live.model.will(calls("shell", command=f"touch {started}; sleep 600"))
    live.github.open_issue("maintainer", "Slow", "@signalbox take your time")
    until(lambda: started.exists() and not any(row["state"] != "sent" for row in live.ticket(2)["outbox"]))

    assert live.cli("pause", "--reason", "an incident").stdout.startswith("Paused.")
    until(lambda: live.state(2)[0] == "queued", "the turn to end")
    before = (len(live.github.writes), live.model.calls_made, live.ledger.query(claims))
    live.ledger.commit(operator.approve_gate, 1, None)
    live.github.open_issue("maintainer", "New", "@signalbox and this")
    live.start()  # whose consumers claim at once, if they may
    assert live.daemon.logged("daemon.paused")[0]["reason"] == "an incident"
    assert "was paused by operator" in live.cli("ask", "Anything?").stderr
    live.daemon.stop()

    assert (len(live.github.writes), live.model.calls_made, live.ledger.query(claims)) == before
    assert (live.branches, live.last_event("maintainer")["decision"]) == ([], "pending")

    live.model.otherwise = says("Done.")
    live.start()
    assert live.cli("unpause").stdout == "Unpaused.\n"
    live.settle()
    assert [ticket["state"] for ticket in live.tickets] == ["waiting", "done", "done"]
    assert len(live.branches) == 1
    assert "not paused" in live.cli("unpause").stderr


def test_an_approver_ends_anothers_pause_and_a_gate_loses_no_time(world):
    world.start(people={name: {"github": name} for name in ("maintainer", "reviewer")}).reach_change_gate()
    maintainer, reviewer = Api(world, "maintainer"), Api(world, "reviewer")

    def timer(db):
        return db.scalars(select(Job).where(Job.state == JobState.OPEN)).one()

    def backdate(db):
        pause.current(db).began_at = timer(db).created_at = clock.now() - timedelta(days=3)

    expiry = world.ledger.query(timer).due_at
    maintainer.post("pause", reason="looks wrong")
    world.ledger.commit(backdate)

    assert reviewer.get("status").json()["paused"]["reason"] == "looks wrong"
    assert reviewer.post("unpause").json() == {"paused": False}
    assert (world.ledger.query(timer).due_at - expiry).days == 3
