import json

import pytest

from signalbox.demo.script import calls, event_stream, says
from tests.support.fakes.model import KEY, fails
from tests.support.fakes.providers import call, calling
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN

pytestmark = pytest.mark.slow


def echo(word, call_id):
    """Adds a word to a file, and prints all that were added so far."""
    return call("shell", json.dumps({"command": f'echo {word} >> "$SCRATCH/ran"; cat "$SCRATCH/ran"'}), call_id)


def test_reasoning_survives_a_restart(live):
    signed = {"google": {"thought_signature": "c2lnbmVk"}}
    plan = calling(PLAN["tool_calls"][0] | {"extra_content": signed}, reasoning_content="Plan it.")
    live.model.will(calls("read_file", path="greet.sh") | {"reasoning_content": ""}, plan)
    live.request()
    live.start()
    live.model.will(says("Nothing needs to change."))
    live.approve()
    assert len(live.model.requests) == 3
    replies = [message for message in live.model.requests[-1]["messages"] if message["role"] == "assistant"]
    assert [reply["reasoning_content"] for reply in replies] == ["", "Plan it."]
    assert replies[1]["tool_calls"][0]["extra_content"] == signed


def test_bad_calls_get_error_results_and_the_next_request_is_valid(live):
    bad = calling(call("", call_id="a"), call(arguments='{"command": "l', call_id="b"), call("browse", call_id="c"))
    live.model.will(bad, says("I could not."))
    live.request()
    nameless, unparsed, unknown = live.model.results
    assert nameless == "Error: '' is not the name of a tool."
    assert unparsed.startswith("Error: The arguments are not valid JSON")
    assert unknown.startswith("Error: ") and "has no tool browse" in unknown
    assert live.state()[0] == "done"


def test_an_id_runs_once_in_a_reply_and_again_in_the_next(live):
    reused = "functions.shell:0"
    live.model.will(calling(echo("first", reused), echo("twin", reused)), calling(echo("later", reused)), says("Done."))
    live.request()
    _, twin, later = live.model.results
    assert twin == "Error: Another call in the same reply has this id."
    assert "first\nlater" in later
    results = [message for message in live.model.requests[-1]["messages"] if message["role"] == "tool"]
    assert [result["tool_call_id"] == reused for result in results] == [True, False, True]


@pytest.mark.parametrize(
    "step", [calls("shell", command="echo \x00"), calls("read_file", path="a\x00b")], ids=["shell", "read_file"]
)
def test_nul_escaped_in_an_argument_gets_an_error_result(live, step):
    live.model.will(step, says("I could not."))
    live.request()
    assert live.daemon.logged("work.crashed") == []
    assert live.model.results[0].startswith("Error: ")


def test_a_passing_failure_is_retried_and_a_lasting_one_parks(live):
    broken_off = event_stream({"choices": [{"delta": {"content": "Half an ans"}}]})
    live.model.will(fails(529, "Overloaded"), broken_off, *[fails(400, f"{KEY} may not use tools")] * 3)
    live.request()
    assert [bool(each.get("stream")) for each in live.model.requests] == [True, True, False, True, False]
    assert "Half an ans" not in "".join(live.github.posts())
    assert live.state() == ("parked", "stuck")
    assert "scripted: HTTP 400: [redacted] may not use tools" in json.dumps(live.ticket())
    assert KEY not in live.daemon.log_file.read_text() + "".join(live.github.posts())


def test_a_model_that_cannot_be_set_up_holds_the_ticket_and_spares_the_daemon(world, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", f"{KEY}\u2026")
    world.start().github.open_issue("maintainer", "A question", "@signalbox why?")
    until(lambda: world.tickets and "MODEL_API_KEY holds" in json.dumps(world.ticket()))
    assert world.state()[0] != "parked"
    assert world.daemon.is_running
