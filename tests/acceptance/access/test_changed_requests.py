"""What people say and change while a ticket is under way."""

import pytest

from signalbox.demo.script import says
from tests.support.builders.late_states import start_at_deploy_gate, start_at_pull_request
from tests.support.fakes.faults import error
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, SILENCE, rule

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("tightened", [rule(scope="answer"), rule()])
def test_a_waiver_ends_with_the_rule_that_gave_it(world, tightened):
    world.start(rules=[rule(gates=[])])
    world.model.will(FIX, PROPOSE, SILENCE, DEPLOY)
    world.request()
    world.start(rules=[tightened]).pass_checks()
    world.say("ship it")
    assert (world.gates()["deploy"], world.github.merges) == ("pending", [])
    assert "the rule has been tightened" in world.github.posts()[-1]


def test_an_objection_after_a_failed_merge_is_read_before_anything_is_merged(world):
    start_at_deploy_gate(world)
    world.github.fail("PUT", "/merge", error(405, "A review is required"))
    world.approve()
    world.say("@signalbox do not merge after all")
    assert world.github.posts()[-1] == (
        "T-1 is parked (delivery failed), so it has not read this yet. To carry on, reply: `@signalbox resume`"
    )
    world.model.will(says("I will not."))
    world.say("@signalbox resume")
    assert (world.github.merges, world.gates()["deploy"]) == ([], "superseded")


def test_words_beside_a_command_reach_the_worker(world):
    start_at_deploy_gate(world).model.otherwise = SILENCE
    for number, line in enumerate(["@signalbox status", "@signalbox approve 000000000000", world.approval_line()]):
        assert world.gates()["deploy"] == "pending"
        world.say(f"{line}\n\nAlso update changelog {number}.")
        assert f"Also update changelog {number}." in str(world.model.inputs), line


def test_a_merge_by_hand_completes_a_parked_ticket(world):
    start_at_pull_request(world, timing={"checks_minutes": 0.002})
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    until(lambda: world.state()[0] == "parked")
    world.github.close_pull("maintainer", 2, merge=True)
    world.settle()
    assert world.state() == ("done", None)


def test_an_approved_plan_with_no_change_is_not_done_and_needs_no_second_approval(live):
    live.model.will(PLAN, says("Which spelling do you want?"), FIX, PROPOSE)
    live.request()
    live.approve()
    assert live.state() == ("waiting", "answer")
    live.say("The usual one.")
    assert live.gates()["change"] == "pending"


def test_editing_the_mention_into_a_strangers_comment_does_not_vouch_for_it(world):
    world.start(rules=[rule(gates=[])])
    world.request("No mention.")
    comment = world.say("Change greet.sh", "visitor")
    world.model.will(FIX, PROPOSE)
    world.github.edit_comment("maintainer", 1, comment, "Change greet.sh\n\n@signalbox look into this")
    world.settle()
    assert 'author="visitor, edited by maintainer"' in world.model.inputs[0]
    assert (world.gates()["change"], world.branches) == ("pending", [])
