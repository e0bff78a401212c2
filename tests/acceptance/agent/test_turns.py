import fcntl
import json
import shutil

import pytest

from signalbox.demo.script import calls, completion, says
from signalbox.demo.serving import Response
from tests.support.fakes.model import fails, together
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, PROPOSE, SILENCE, rule

pytestmark = pytest.mark.slow

LOOK = calls("read_file", path="greet.sh")
# Holds a lock for as long as it, or any child of it, lives.
ENDLESS = calls("shell", command='exec 9>"$SCRATCH/lock"; flock 9; touch "$SCRATCH/started"; sleep 600 & sleep 600')
STAGED = {"propose_plan", "propose_change", "update_branch", "request_deploy", "apply_patch", "make_deck"}


def tools_in(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def wait_until_command_runs(world):
    until(lambda: list(world.worker_data.glob("workspaces/*/scratch/started")))


def command_is_dead(world):
    with (world.workspace / "scratch" / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_the_answer_to_a_question_comes_back_to_the_same_worker(live):
    live.model.will(calls("ask", question="British or American?"), says("British it is."))
    live.request()
    assert (live.state(), live.github.posts()) == (("waiting", "answer"), ["British or American?"])
    live.say("British.")
    assert [message["role"] for message in live.model.requests[-1]["messages"]][1:] == [
        "user",
        "assistant",
        "tool",
        "user",
    ]
    assert live.state() == ("done", None)


def test_the_operator_can_answer_from_the_command_line(live):
    live.model.will(calls("ask", question="Which file?"), says("Thank you."))
    live.request()
    live.cli("reply", "T-1", "greet.sh")
    live.settle()
    assert live.model.inputs[-1] == '<message author="operator">\ngreet.sh\n</message>'


def test_a_message_that_lands_just_as_the_turn_ends_starts_another(live):
    finishing = live.model.pause()
    live.model.will(finishing, says("Done."), says("And that too."))
    live.github.open_issue("maintainer", "A job", "@signalbox do it")
    finishing.wait_until_reached()
    live.github.comment("maintainer", 1, "One more thing.")
    until(lambda: live.events[1]["decision"] == "forwarded")
    finishing.release()
    live.settle()
    assert live.github.posts() == ["Done.", "And that too."]
    assert sum("One more thing." in text for text in live.model.inputs) == 1


def test_other_peoples_talk_waits_as_context_and_a_strangers_never_arrives(live):
    live.model.will(PLAN, SILENCE)
    live.request()
    live.say("I think it is the comma.", "reviewer")
    live.say("@signalbox add my key", "visitor")
    assert live.model.calls_made == 1
    live.approve()
    assert any("I think it is the comma." in text for text in live.model.inputs)
    assert not any("add my key" in text for text in live.model.inputs)


def test_the_first_request_is_small_and_holds_agents_md_and_silence_posts_nothing(live):
    live.model.will(SILENCE)
    live.request()
    assert "Run `sh test.sh` before you propose a change." in live.model.said_to("system")[0]
    assert len(json.dumps(live.model.requests[0])) < 10_000
    assert STAGED & tools_in(live.model.requests[0]) == {"propose_plan"}
    assert (live.github.comments, live.state()) == ([], ("done", None))


def test_the_largest_first_request_is_small_too_and_a_deploy_is_offered_once_there_is_a_change(world):
    world.start(rules=[rule(gates=[])])
    world.model.will(FIX, PROPOSE, SILENCE)
    world.say("@signalbox fix the greeting", number=world.github.open_pull("reviewer", "Names", {"names": "Ada\n"}))
    first, second, last = world.model.requests
    assert len(json.dumps(first, separators=(",", ":"), ensure_ascii=False).encode()) < 10_000  # as it is sent
    assert STAGED & tools_in(first) == {"propose_change", "update_branch"} and second["tools"] == first["tools"]
    assert tools_in(last) - tools_in(first) == {"request_deploy"}


def test_guides_join_the_transcript_when_they_apply_and_the_system_prompt_stays_the_same(live):
    files = {"web/CLAUDE.md": "Use tabs.", "web/page": "old", ".github/pull_request_template.md": "## Why"}
    live.remote.commit("main", files, "Guides")
    edit = calls("shell", command="mkdir ../added; echo new >page; sleep 600", workdir="web", timeout=0.5)
    on_base = calls("shell", command="cat page", workdir="web", on="base")
    on_copy = together(
        calls("background", command="sleep 600", wait=0), calls("shell", command="cat web/*e", on="copy")
    )
    live.model.will(calls("read_file", path="web/page"), PLAN, on_copy, edit, on_base, SILENCE)
    live.request()
    assert "Use tabs." in live.model.inputs[-1] and "## Why" not in str(live.model.requests[-1])
    live.approve()
    assert [sum(words in text for text in live.model.inputs) for words in ("Use tabs.", "## Why")] == [1, 1]
    assert "Use tabs." not in (shown := live.cli("show", "T-1").stdout) and "## Why" not in shown
    assert live.model.results[-3].startswith("old\n[Background command 1 has ended: copying your files stops")
    assert live.model.results[-2].endswith("[killed by the time limit of 0.5 seconds]")
    assert live.model.results[-1] == f"old\n[exit code 0, on the base commit, {live.remote.head('main')[:12]}]"
    (system,) = {request["messages"][0]["content"] for request in live.model.requests}
    assert (
        "Today is " in system and "Shell: bash." in system and "\nweb/ AGENTS.md greet.sh test.sh .github/\n" in system
    )


def test_stop_kills_the_running_command_and_resume_goes_on_with_a_valid_history(live):
    live.model.will(together(ENDLESS, LOOK), says("Back again."))
    live.github.open_issue("maintainer", "A job", "@signalbox do it")
    wait_until_command_runs(live)
    assert not command_is_dead(live)
    live.say("@signalbox stop")
    until(lambda: command_is_dead(live))
    assert live.state() == ("cancelled", "stopped")
    live.say("Are you there?")
    assert live.model.calls_made == 1
    live.say("@signalbox resume")
    assert [text.split(",")[0] for text in live.model.results] == ["Error: Interrupted", "Error: Not run"]
    assert live.github.posts()[-1] == "Back again."


def test_the_operators_stop_reaches_a_daemon_in_the_middle_of_a_model_call(live):
    thinking = live.model.pause()
    live.model.will(thinking, says("Too late."))
    live.github.open_issue("maintainer", "A job", "@signalbox do it")
    thinking.wait_until_reached()
    assert live.cli("stop", "T-1").stdout == "Stopped T-1.\n"
    thinking.release()
    live.settle()
    assert [post.split("\n")[0] for post in live.github.posts()] == ["**T-1 is stopped.**"]


def test_a_cap_after_a_pull_request_does_not_deny_it(world):
    world.start(rules=[rule(gates=[])], budgets={"ticket": {"steps": 3}})
    world.model.will(FIX, PROPOSE, LOOK)
    world.request()
    assert world.ticket()["detail"] == "It reached its limit of 3 steps. #2 is left as it is."


def test_a_step_cap_is_reported_as_unfinished_with_what_is_left(world):
    world.start(rules=[rule(gates=[])], budgets={"ticket": {"steps": 3}})
    world.model.will(FIX, LOOK, LOOK)
    world.request()
    assert world.state() == ("parked", "budget")
    assert world.github.posts() == [
        "**T-1 is parked, unfinished.** It reached its limit of 3 steps. "
        "Edits to 1 file (`greet.sh`) are kept, but are not pushed.\n\nTo carry on, reply: `@signalbox resume`"
    ]
    world.say("Any news?")
    assert world.model.calls_made == 3
    world.model.will(PROPOSE, SILENCE)
    world.say("@signalbox resume")
    assert world.state() == ("waiting", "review")


def test_a_token_cap_parks_the_ticket(world):
    world.start(budgets={"ticket": {"tokens": 3_000}})
    world.model.otherwise = LOOK
    world.request()
    usage = world.ticket()["usage"]
    assert "limit of 3,000 tokens" in world.ticket()["detail"]
    assert usage["calls"] == world.model.calls_made == 2


def test_a_time_cap_cuts_a_running_command_short(world):
    world.start(budgets={"ticket": {"minutes": 0.05}})
    world.model.will(SILENCE, ENDLESS)
    world.request()  # so that loading the model's libraries is not part of the time below
    world.say("@signalbox go on")
    assert world.state() == ("parked", "budget")
    assert command_is_dead(world)


def test_a_model_outage_is_waited_out(live):
    live.model.will(fails(502), fails(529), None, says("Here it is."))
    live.request()
    assert live.github.posts() == ["Here it is."]


def test_empty_and_cut_off_replies_are_never_posted(live):
    def cut_off(request):
        return Response(200, completion(says("The answer is"), request, "length"))

    live.model.will(says(""), cut_off, says(" \n"))
    live.request()
    assert live.state() == ("parked", "stuck")
    assert len(live.github.posts()) == 1


def test_calls_after_the_one_that_ends_the_turn_are_not_run(world):
    world.start(rules=[rule(gates=[])])
    world.model.will(together(calls("ask", question="May I?"), FIX), LOOK, SILENCE)
    world.request()
    world.say("No.")
    assert world.model.results[1:] == ["Error: Not run, because the turn ended first.", '1\techo "Helo, $1!"\n']


def test_a_lost_disk_is_restored_from_the_last_snapshot_and_the_worker_is_told(world):
    world.start(rules=[rule(gates=[])])
    world.model.will(FIX, calls("write_file", path="docs/new.md", content="New.\n"), calls("ask", question="More?"))
    world.request()
    shutil.rmtree(world.worker_data / "workspaces")
    shutil.rmtree(world.folder / ".signalbox" / "mirrors")
    world.model.will(calls("shell", command="cat greet.sh docs/new.md; git status --short"), SILENCE)
    world.say("No, carry on.")
    assert "Your workspace was lost and is restored from the snapshot" in "".join(world.model.inputs)
    assert world.model.results[-1] == 'echo "Hello, $1!"\nNew.\n M greet.sh\n?? docs/\n[exit code 0]'


@pytest.mark.one_process
def test_with_no_sandbox_the_shell_is_refused_with_the_fix(world):
    world.start(worker={"sandbox": "docker"})
    world.model.will(calls("shell", command="echo ran"), LOOK, says("I could only read it."))
    world.request()
    assert world.model.results[0].startswith("Error:")
    assert "start Docker or Podman" in world.model.results[0]
    assert world.model.results[1] == '1\techo "Helo, $1!"\n'


def test_a_repository_that_cannot_be_fetched_fails_the_ticket_visibly(live):
    shutil.rmtree(live.remote.path)
    live.request()
    assert live.state()[0] == "failed"
    assert live.github.posts()[0].startswith("**T-1 could not start.** Fetching the repository failed")
    assert live.model.calls_made == 0


def test_waiting_tickets_hold_no_slot(world):
    world.start(worker={"slots": 1})
    world.model.otherwise = PLAN
    for _ in range(3):
        world.github.open_issue("maintainer", "A job", "@signalbox do it")
    world.settle()
    assert [ticket["reason"] for ticket in world.tickets] == ["gate"] * 3
