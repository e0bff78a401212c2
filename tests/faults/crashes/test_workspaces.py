"""Workspaces that expire."""

from signalbox.demo.script import calls, says
from tests.faults.crashes.points import visiting
from tests.support.builders.ageing import age
from tests.support.rig.world import rule
from tickets.core import alarms
from tickets.runs import snapshots


@visiting(commits="discard_workspace save_workspace")
def test_a_workspace_is_saved_before_it_goes_or_else_it_stays(crashing):
    world, workspaces = crashing, crashing.folder / ".signalbox" / "workspaces"
    world.start(rules=[rule(gates=[])], workspaces={"scratch_mb": 1})
    for ticket in (1, 2):
        world.will(calls("write_file", path="$SCRATCH/notes", content="Kept."), says("Done."), ticket=ticket)
        world.request()

    world.stop()
    world.ledger.commit(age)
    (too_large := next(workspaces.glob("T-2-*/scratch")) / "large").write_bytes(bytes(2_000_000))
    while armed := world.mines.armed:  # a failure ends a sweep, and a start need not wait for the next
        world.start().until(lambda before=armed: world.mines.armed != before)
    world.start().until(lambda: not list(workspaces.glob("T-1-*")) and world.ledger.query(alarms.active))

    assert [each["action"] for each in world.ticket()["audit"]].count("workspace.removed") == 1
    assert world.ledger.query(snapshots.load_scratch, 1) and too_large.exists()
