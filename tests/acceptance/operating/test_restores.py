"""The lost ledger went on working after the backup was made. What it did then must not be done again."""

import pytest

from adapters import clock
from signalbox.config.model import load_config
from signalbox.demo.script import calls, says
from signalbox.storage import backups
from tests.support.fakes.faults import error
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, REPO, rule
from tickets.intake import events
from tickets.queue import pause

pytestmark = pytest.mark.slow


def back_up(world):
    backups.back_up(load_config(world.folder / "signalbox.toml"), world.folder / "backup.db")


def lose_and_restore(world):
    """Returns what the command printed."""
    world.daemon.stop()
    world.reopen_ledger()
    for file in (world.folder / ".signalbox").glob("ledger.db*"):
        file.unlink()
    printed = world.cli("restore", "backup.db").stdout
    world.ledger.commit(pause.end, by="operator")
    world.start().settle()
    # GitHub dates a comment in whole seconds, and one dated before the restore is only observed.
    restored_at = max(world.ledger.query(events.live_since).values())
    until(lambda: clock.now().replace(microsecond=0) > restored_at, "the next second")
    return printed


def back_up_an_approved_deploy(world, action):
    world.start(rules=[rule(gates=["deploy"])], repos={REPO: {"required_checks": ["test"], "deploy": action}})
    world.model.will(FIX, PROPOSE, says("I opened #2."), DEPLOY)
    world.request()
    world.pass_checks()
    world.say("@signalbox ship it")
    world.daemon.stop()
    assert world.cli("approve", "T-1", world.approval_line().split()[-1]).returncode == 0
    back_up(world)


@pytest.mark.parametrize("action", [{"workflow": "deploy.yml"}, {"environment": "production"}])
def test_what_was_deployed_since_is_not_deployed_again(world, action):
    back_up_an_approved_deploy(world, action)
    world.start().settle()

    assert "unfinished: T-1" in lose_and_restore(world)

    github = world.github
    assert (len(github.merges), len(github.workflow_runs + github.deployments)) == (1, 1)
    assert world.state() == ("done", None)
    assert "ticket.restored" in [entry["action"] for entry in world.ticket()["audit"]]


def test_a_deploy_that_never_left_is_made_after_the_restore(world):
    back_up_an_approved_deploy(world, {"environment": "production"})

    lose_and_restore(world)

    assert (len(world.github.merges), len(world.github.deployments), world.state()) == (1, 1, ("done", None))


def test_a_failed_reply_that_was_sent_since_is_not_sent_again(live):
    locked = live.github.fail("POST", "/comments", error(403, "Unable to create comment because issue is locked."))
    live.model.will(says("The answer."))
    live.request("@signalbox a question")
    assert live.state() == ("parked", "delivery failed")
    back_up(live)
    locked.clear()
    live.say("@signalbox resume")

    lose_and_restore(live)
    assert live.cli("resume", "T-1").returncode == 0
    live.settle()

    assert (live.github.posts().count("The answer."), live.state()) == (1, ("done", None))


def test_an_approval_given_since_counts_for_nothing_when_it_is_delivered_again(world):
    world.start(rules=[rule(gates=["change"])])
    world.model.will(FIX, PROPOSE)
    world.request()
    back_up(world)
    world.model.will(says("I opened #2."))
    world.approve()

    lose_and_restore(world)
    for delivery in list(world.github.deliveries):
        world.github.deliver(*delivery)
    world.settle()
    assert (len(world.tickets), world.gates()["change"]) == (1, "pending")

    world.model.will(says("It is still #2."))
    world.approve()
    assert (len(world.branches), len(world.github.pulls), world.state()) == (1, 1, ("waiting", "review"))


def test_a_workspace_that_is_newer_than_the_backup_is_not_used(world):
    world.start(rules=[rule(gates=[])])
    world.model.will(FIX, says("Fixed."))
    world.request()
    back_up(world)
    world.model.will(calls("write_file", path="greet.sh", content="later"), says("Rewritten."))
    world.say("@signalbox rewrite it")

    lose_and_restore(world)
    world.model.will(calls("read_file", path="greet.sh"), says("It greets."))
    world.say("@signalbox what is in it?")

    assert "Hello" in world.model.results[-1]
    assert any("restored from the snapshot" in text for text in world.model.inputs)
