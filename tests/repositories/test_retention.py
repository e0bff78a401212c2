import asyncio

import pytest

from signalbox.demo.script import calls, says
from tests.rig.waiting import until
from tests.rig.world import FIX, PLAN, SILENCE, rule
from worker import retention

pytestmark = pytest.mark.slow


def test_an_ended_tickets_workspace_is_removed_and_comes_back_with_its_edits(world):
    world.start(rules=[rule(name="planned", text="plan"), rule(gates=[])])
    read_only_cache = calls("shell", command="mkdir -p $SCRATCH/go/a; touch $SCRATCH/go/a/b; chmod -R a-w $SCRATCH/go")
    world.model.will(FIX, read_only_cache, says("Tried it."), PLAN)
    world.request()
    world.request("@signalbox plan it")
    workspaces = world.workspace.parent
    (workspaces / "T-1-0therkey").mkdir()
    everything = set(workspaces.iterdir())
    ended = next(each for each in workspaces.glob("T-1-*") if (each / "files").exists())

    asyncio.run(retention.remove_expired(world.ledger, workspaces, keep_days=1))
    assert set(workspaces.iterdir()) == everything
    world.start(workspaces={"keep_days": 0})
    until(lambda: set(workspaces.iterdir()) == everything - {ended}, "the ended ticket's workspace alone to go")

    world.model.will(calls("read_file", path="greet.sh"), SILENCE)
    world.say("@signalbox show me")
    assert "Hello" in world.model.results[-1]
    assert any("restored from the snapshot" in text for text in world.model.inputs)
