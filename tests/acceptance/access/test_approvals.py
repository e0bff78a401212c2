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


def test_a_bare_approve_counts_for_the_only_request_ever_posted(planned):
    planned.model.will(FIX, PROPOSE)
    planned.say("Looks right.\r\n\r\n@SignalBox APPROVE\r\n")
    assert planned.gates() == {"plan": "approved", "change": "pending", "deploy": "unrequested"}
    assert planned.ticket()["gates"]["plan"]["approved_by"] == "maintainer"


def test_a_second_late_approve_does_not_approve_the_next_gate(planned):
    planned.model.will(FIX, PROPOSE)
    planned.say("@signalbox approve")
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


def test_a_quote_reply_is_not_an_approval(planned):
    planned.model.will(SILENCE)
    planned.say(f"> {planned.approval_line()}\n\nWhat does this do?")
    assert planned.gates()["plan"] == "pending"


def test_an_edit_that_contains_an_approval_is_not_an_approval(planned):
    comment = planned.say("Let me think.", "reviewer")
    planned.github.edit_comment("reviewer", 1, comment, planned.approval_line())
    planned.settle()
    assert planned.gates()["plan"] == "pending"
    assert planned.last_event("reviewer")["reason"] == "a command counts only in a new message, not in an edit"


@pytest.mark.parametrize("text", ["@signalbox aprove", "@signalbox approved!", "@signalbox approve 12345"])
def test_a_mistyped_command_gets_a_short_hint_and_approves_nothing(planned, text):
    line = planned.approval_line()
    planned.say(text)
    assert planned.gates()["plan"] == "pending"
    assert planned.github.posts()[-1].endswith(f"Did you mean `{line}`, alone on a line?")
    assert planned.model.calls_made == 1


def test_a_strangers_approval_is_dropped_without_an_answer(planned):
    posts = planned.github.posts()
    planned.approve("visitor")
    assert planned.gates()["plan"] == "pending"
    assert planned.github.posts() == posts
    assert planned.last_event("visitor")["decision"] == "dropped"


def test_an_approver_must_be_one_now(planned):
    planned.say("Fine by me.", "reviewer")
    planned.github.permissions["reviewer"] = "read"
    planned.approve("reviewer")
    assert planned.gates()["plan"] == "pending"


def test_approvers_come_from_todays_policy(planned):
    planned.start(rules=[rule(approvers=["reviewer"])])
    planned.approve("maintainer")
    assert planned.github.posts()[-1] == "maintainer is not an approver of T-1's plan."
    planned.model.will(SILENCE)
    planned.approve("reviewer")
    assert planned.gates()["plan"] == "approved"


def test_each_gate_can_have_its_own_approvers(world):
    people = {"release-manager": {"github": "Reviewer", "groups": ["release"]}}
    world.start(people=people, rules=[rule(approvers={"change": ["group:release"]})])
    world.reach_change_gate()
    world.approve("maintainer")
    assert world.branches == []
    world.model.will(SILENCE)
    world.approve("reviewer")
    assert len(world.branches) == 1


def test_four_eyes_bars_the_requester(world):
    world.start(rules=[rule(four_eyes=True)])
    world.model.will(PLAN, SILENCE)
    world.request()
    world.approve("maintainer")
    assert world.github.posts()[-1] == "maintainer asked for T-1, so someone else has to approve it."
    world.approve("reviewer")
    assert world.ticket()["gates"]["plan"]["approved_by"] == "reviewer"


def test_a_repeated_approval_counts_once(live):
    live.reach_change_gate()
    line = live.approval_line()
    live.model.will(SILENCE)
    live.say(line)
    live.say(line, "reviewer")
    assert live.github.posts()[-1].endswith("was already approved by maintainer.")
    assert live.remote.git("rev-list", "--count", f"main..{live.branches[0]}") == "1"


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


def test_status_is_answered_without_the_model(planned):
    planned.say("@signalbox status")
    assert planned.github.status_messages()[-1].startswith("**T-1** · waiting for approval of the plan")
    assert len(planned.github.status_messages()) == 2
    assert planned.model.calls_made == 1
