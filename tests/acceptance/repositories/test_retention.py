import asyncio
import subprocess

import pytest

from signalbox.demo.script import calls, says
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, SILENCE, rule
from tickets.models.settings import WorkspaceSettings
from worker.files import remove_tree
from worker.workspace import retention

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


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

    asyncio.run(retention.sweep(world.ledger, workspaces, WorkspaceSettings()))
    assert set(workspaces.iterdir()) == everything
    world.start(workspaces={"keep_days": 0})
    until(lambda: set(workspaces.iterdir()) == everything - {ended}, "the ended ticket's workspace alone to go")

    world.model.will(calls("read_file", path="greet.sh"), SILENCE)
    world.say("@signalbox show me")
    assert "Hello" in world.model.results[-1]
    assert any("restored from the snapshot" in text for text in world.model.inputs)


def test_a_ticket_with_no_repository_is_told_that_its_files_are_gone(world):
    world.start(rules=[slack_rule(scope="answer", repos=None)]).model.will(says("Tabs."), SILENCE)
    request = world.post("@signalbox which indentation is best?")
    assert "workspace was lost" not in "".join(world.model.inputs)
    remove_tree(world.workspace)
    world.reply(request, "@signalbox why?")
    assert "Your workspace was lost" in "".join(world.model.inputs)


def test_folders_of_any_depth_are_removed_and_no_link_is_followed(tmp_path):
    (tmp_path / "outside" / "kept").mkdir(parents=True)
    stretch = "deep/" * 600
    nest = f"mkdir -p {stretch} && cd -P {stretch} && mkdir -p {stretch} && ln -s {tmp_path}/outside link && chmod 0 ."
    subprocess.run(["sh", "-c", nest], cwd=tmp_path, check=True)
    remove_tree(tmp_path / "deep")
    assert [each.name for each in tmp_path.rglob("*")] == ["outside", "kept"]
