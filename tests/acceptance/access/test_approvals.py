import pytest

from adapters import clock
from signalbox.demo.script import calls, says
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, PROPOSE, SILENCE, rule
from tickets.models.states import JobKind
from tickets.models.tables import Gate
from tickets.queue import jobs


@pytest.fixture
def planned(live):
    live.model.will(PLAN)
    live.request()
    return live


def test_a_bare_approve_counts_for_the_only_request_ever_posted_and_a_second_one_not_for_the_next_gate(planned):
    planned.model.will(FIX, PROPOSE)
    planned.say("Looks right.\r\n\r\n@SignalBox APPROVE\r\n")
    assert planned.gates() == {"plan": "approved", "change": "pending", "deploy": "unrequested"}
    assert planned.ticket()["gates"]["plan"]["approved_by"] == "maintainer"

    planned.say("@signalbox approve", "reviewer")
    assert planned.gates()["change"] == "pending"
    assert planned.branches == []
    assert planned.github.posts()[-1].startswith("Nothing was approved.")


def test_a_bare_approve_written_before_the_request_does_not_count(planned):
    github = planned.github
    early = github._add_comment("maintainer", 1, "@signalbox approve")
    planned.ledger.commit(_post_request_later)
    github.deliver("issue_comment", github.payload("created", "maintainer", issue=github.issues[1], comment=early))
    planned.settle()
    assert planned.gates()["plan"] == "pending"
    assert github.posts()[-1].startswith("Nothing was approved.")


def _post_request_later(db):
    db.get_one(Gate, 1).posted_at = clock.after(5)


def test_a_bare_approve_never_counts_for_deploy(world):
    world.start(rules=[rule(gates=["deploy"])], repos={"acme/api": {"required_checks": []}})
    world.model.will(FIX, PROPOSE, calls("request_deploy"))
    world.request()
    world.say("@signalbox approve")
    assert world.gates() == {"plan": "waived", "change": "waived", "deploy": "pending"}
    assert world.github.merges == []


def test_no_approval_comes_from_a_stranger_an_edit_a_former_approver_or_a_quote(planned):
    posts = planned.github.posts()
    planned.approve("visitor")
    assert planned.gates()["plan"] == "pending"
    assert planned.github.posts() == posts
    assert planned.last_event("visitor")["decision"] == "dropped"

    comment = planned.say("Fine by me.", "reviewer")
    planned.github.edit_comment("reviewer", 1, comment, planned.approval_line())
    planned.settle()
    assert planned.gates()["plan"] == "pending"
    assert planned.last_event("reviewer")["reason"] == "a command counts only in a new message, not in an edit"

    planned.github.permissions["reviewer"] = "read"
    planned.approve("reviewer")
    assert planned.gates()["plan"] == "pending"

    planned.model.will(SILENCE)
    planned.say(f"> {planned.approval_line()}\n\nWhat does this do?")
    assert planned.gates()["plan"] == "pending"


def test_status_and_mistyped_commands_are_answered_without_the_model_and_approve_nothing(planned):
    planned.say("@signalbox status")
    assert planned.github.status_messages()[-1].startswith("**T-1** · waiting for approval of the plan")
    assert len(planned.github.status_messages()) == 2

    line = planned.approval_line()
    for text in ("@signalbox aprove", "@signalbox approved!", "@signalbox approve 12345"):
        before = len(planned.github.posts())
        planned.say(text)
        assert planned.gates()["plan"] == "pending", text
        [hint] = planned.github.posts()[before:]
        assert hint.endswith(f"Did you mean `{line}`, alone on a line?"), text
    assert planned.model.calls_made == 1


def test_approvers_come_from_todays_policy(planned):
    planned.start(rules=[rule(approvers=["reviewer"])])
    planned.approve("maintainer")
    assert planned.github.posts()[-1] == "maintainer is not an approver of T-1's plan."
    planned.model.will(SILENCE)
    planned.approve("reviewer")
    assert planned.gates()["plan"] == "approved"


def test_each_gate_can_have_its_own_approvers_and_a_repeated_approval_counts_once(world):
    people = {
        "release-manager": {"github": "Reviewer", "groups": ["release"]},
        "deputy": {"github": "deputy", "groups": ["release"]},
    }
    world.github.permissions["deputy"] = "write"
    world.start(people=people, rules=[rule(approvers={"change": ["group:release"]})])
    world.reach_change_gate()
    world.approve("maintainer")
    assert world.branches == []
    world.model.will(SILENCE)
    line = world.approval_line()
    world.say(line, "reviewer")
    assert len(world.branches) == 1

    world.say(line, "deputy")
    assert world.github.posts()[-1].endswith("was already approved by reviewer.")
    assert world.remote.git("rev-list", "--count", f"main..{world.branches[0]}") == "1"


def test_four_eyes_bars_the_requester(world):
    world.start(rules=[rule(four_eyes=True)])
    world.model.will(PLAN, SILENCE)
    world.request()
    world.approve("maintainer")
    assert world.github.posts()[-1] == "maintainer asked for T-1, so someone else has to approve it."
    world.approve("reviewer")
    assert world.ticket()["gates"]["plan"]["approved_by"] == "reviewer"


def test_a_rejection_reaches_the_worker_with_its_reason(planned):
    planned.model.will(calls("propose_plan", plan="Only touch the test."))
    old = planned.approval_line()
    planned.say(old.replace("approve", "reject") + ": leave `greet.sh` alone")
    assert "maintainer rejected the plan" in planned.model.inputs[-2]
    assert "leave `greet.sh` alone" in planned.model.inputs[-1]
    planned.say(old)
    assert planned.gates()["plan"] == "pending"
    assert planned.github.posts()[-1].endswith("was already rejected by maintainer.")


def test_words_beside_an_approval_reach_the_worker(planned):
    planned.model.will(SILENCE)
    planned.say(f"{planned.approval_line()}\nAnd keep the comma.")
    assert "And keep the comma." in planned.model.inputs[-1]


def test_the_operator_approves_from_the_command_line_and_is_recorded(planned):
    digest = planned.ticket()["gates"]["plan"]["digest"]
    wrong = planned.cli("approve", "T-1", "0" * 12)
    assert (wrong.returncode, planned.gates()["plan"]) == (1, "pending")
    planned.model.will(says("Nothing to do after all."))
    assert planned.cli("approve", "T-1", digest).stdout == f"Approved T-1's plan ({digest}).\n"
    planned.settle()
    assert planned.ticket()["gates"]["plan"]["approved_by"] == "operator"
    assert f"gate: plan, digest: {digest}, via: the command line" in planned.cli("show", "T-1").stdout


def test_a_request_that_nobody_decides_expires_and_parks_the_ticket(planned):
    planned.ledger.commit(jobs.hurry, 1, JobKind.EXPIRE_GATE)
    until(lambda: planned.state() == ("parked", "expired"))
    planned.settle()
    planned.approve()
    assert planned.gates()["plan"] == "expired"
    assert planned.github.posts()[-1].endswith("has expired.")
