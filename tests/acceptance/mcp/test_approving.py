"""A tool that is not marked read-only runs once, after a person has approved exactly that call."""

import json

import pytest

from router.delivery import receipts
from signalbox.demo.script import calls, says
from tests.support.fakes.mcp_servers import PICTURE
from tests.support.fakes.slack import markdown_of
from tests.support.rig.waiting import until
from tests.support.rig.world import rule
from tickets.admin import operator

pytestmark = pytest.mark.with_slack

ADD = calls("notes__add", text="Ship on Friday")


def settle_unknown(world, *, resend):
    world.ledger.commit(receipts.settle_unknown, 1, resend=resend)
    world.ledger.commit(operator.resume_ticket, 1)
    world.settle()


def test_on_github_a_call_waits_for_its_approver_even_on_an_outsiders_question(team, notes):
    asking = rule(scope="answer", gates=[], senders=["anyone"], approvers=["reviewer"], mcp=["notes.add"])
    text = "Ship\u200b \U000e0041 ``` @acme/all é"
    team.start(rules=[asking]).model.will(calls("notes__add", text=text), says("Added."))
    team.request(login="visitor")
    shown = team.github.posts()[-1]
    assert "approve this tool call?" in shown and "`add` on the MCP server `notes`" in shown
    assert '````json\n{\n  "text": "Ship\\u200b \\udb40\\udc41 ``` @acme/all é"\n}\n````' in shown
    team.approve("visitor")
    assert (notes.added, team.state()) == ([], ("waiting", "gate"))
    team.approve("reviewer")
    assert '<data source="notes.add">\nadded note 1\n</data>' in team.model.inputs[-1]
    team.approve("reviewer")
    assert (notes.added, team.state()) == ([text], ("done", None))


@pytest.mark.slow
def test_in_slack_buttons_decide_and_a_new_call_replaces_the_one_that_waits(team, notes):
    team.start().model.will(ADD, calls("notes__add", text="Monday"), calls("notes__add", text="Never"), says("Added."))
    asked = team.post()
    first = team.slack.request()
    assert '"text": "Ship on Friday"' in markdown_of(first)
    team.reply(asked, "make it Monday")
    team.press(message=first)
    team.press("Reject")
    assert notes.added == [] and "rejected the tool call" in team.model.inputs[-1]
    team.press()
    assert (notes.added, team.slack.posts(asked)[-1]) == (["Never"], "Added.")


@pytest.mark.slow
def test_an_approved_calls_files_and_long_text_reach_scratch(team):
    team.start().model.will(calls("notes__draw"), says("Drawn."))
    team.request()
    team.approve()
    picture, text = (next(team.workspace.rglob(f"mcp/*.{suffix}")) for suffix in ("png", "txt"))
    assert picture.read_bytes() == PICTURE and text.read_text().count("line\n") == 5_000
    told = team.model.inputs[-1]
    assert f"$SCRATCH/mcp/{picture.name}" in told and f"$SCRATCH/mcp/{text.name}" in told and len(told) < 7_000


@pytest.mark.slow
def test_a_tool_that_left_the_allowlist_is_not_called_although_approved(team, notes):
    team.start().model.will(ADD, says("I could not."))
    team.request()
    team.start(rules=[rule(scope="answer", mcp=["notes.search"])]).approve()
    assert notes.added == [] and "no longer allows" in team.model.inputs[-1]
    assert team.state() == ("done", None)


@pytest.mark.slow
def test_observe_mode_holds_an_approved_call(team, notes):
    team.start().model.will(ADD, says("Added."))
    team.request()
    team.start(mode="observe").ledger.commit(operator.approve_gate, 1, None)
    team.github.comment("maintainer", 1, "any news?")
    until(lambda: team.last_event("maintainer")["observed"])
    team.daemon.stop()
    assert notes.added == [] and team.ticket()["outbox"][-1]["state"] == "pending"
    team.start(mode="live").settle()
    assert notes.added == ["Ship on Friday"]


@pytest.mark.slow
def test_a_stop_while_the_server_starts_prevents_the_call(team, notes):
    team.start().model.will(ADD)
    team.request()
    notes.is_open.clear()
    seen = len(notes.headers)
    team.ledger.commit(operator.approve_gate, 1, None)
    until(lambda: len(notes.headers) > seen)
    team.ledger.commit(operator.stop_ticket, 1)
    notes.is_open.set()
    team.settle()
    assert (notes.added, team.state()) == ([], ("cancelled", "stopped"))


@pytest.mark.slow
def test_a_call_that_is_on_its_way_cannot_be_asked_for_again(team, notes):
    team.start().model.will(ADD, calls("notes__add", text="Ship on Friday"), says("Soon."), says("Added."))
    team.request()
    notes.answers.clear()
    team.ledger.commit(operator.approve_gate, 1, None)
    until(lambda: notes.added)
    team.github.comment("maintainer", 1, "@signalbox is it done?")
    until(lambda: "Soon." in team.github.posts())
    notes.answers.set()
    team.settle()
    assert "being made" in team.model.results[-1] and (len(notes.added), team.state()) == (1, ("done", None))


@pytest.mark.slow
def test_a_dead_server_is_an_error_for_the_worker_and_leaves_nothing_to_send_later(team, notes):
    team.start().model.will(ADD, says("It is down."))
    team.request()
    notes.stop()
    team.approve()
    assert "was not called" in team.model.inputs[-1] and team.state() == ("done", None)
    assert [row["state"] for row in team.ticket()["outbox"] if row["kind"] == "tool_call"] == ["withdrawn"]


@pytest.mark.parametrize("resend", [False, True])
@pytest.mark.slow
def test_a_lost_answer_is_put_to_a_person_and_never_repeated_unasked(team, notes, resend):
    team.start().model.will(ADD, says("Added."))
    team.request()
    notes.status_after_adding = 502
    team.approve()
    notes.status_after_adding = None
    assert team.state() == ("parked", "outcome unknown") and "--assume-sent" in team.github.posts()[-1]
    team.say("@signalbox resume")
    assert len(notes.added) == 1
    settle_unknown(team, resend=resend)
    assert len(notes.added) == 1 + resend
    assert ("added note 2" if resend else "Its result is lost") in team.model.inputs[-1]


@pytest.mark.slow
def test_a_call_that_nobody_decides_parks_the_ticket(team, notes):
    team.start(timing={"approval_days": 0.000_001}).model.will(ADD)
    team.request()
    until(lambda: team.state() == ("parked", "expired"))
    assert notes.added == []


@pytest.mark.slow
def test_arguments_that_cannot_be_shown_exactly_are_refused(team):
    bad = ["x" * 10_001, "ghp_" + "a" * 30, float("inf")]
    team.start().model.will(*(calls("notes__add", text=each) for each in bad), says("I cannot."))
    team.request()
    assert [result.startswith("Error:") for result in team.model.results] == [True] * 3 and team.gates() == {}


@pytest.mark.slow
def test_the_operator_reads_and_approves_on_the_command_line(team, notes):
    team.start().model.will(ADD, says("Added."))
    team.request()
    assert "Call add on the MCP server notes" in team.cli("show", "T-1").stdout
    pending = json.loads(team.cli("show", "T-1", "--json").stdout)["pending"]
    assert json.loads(pending["arguments"]) == {"text": "Ship on Friday"}
    assert team.cli("approve", "T-1", pending["digest"]).returncode == 0
    team.settle()
    assert notes.added == ["Ship on Friday"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["live", "observe"])
def test_ask_shows_the_call_in_the_terminal_and_writes_nothing_while_observing(team, notes, mode):
    team.configure(mode=mode, mcp={"notes": notes.table(private=True, in_ask=["add", "search"])})
    team.model.will(calls("notes__search", words="dates"), calls("notes__draw"), ADD, says("Done."))
    done = team.cli("ask", "Note the date", typed="y\n")
    assert (done.returncode, done.stderr) == (0, "")
    assert "found dates" in team.model.results[0] and "has no tool" in team.model.results[1]
    assert ('"text": "Ship on Friday"' in done.stdout) is (mode == "live")
    assert notes.added == (["Ship on Friday"] if mode == "live" else [])
