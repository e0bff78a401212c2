"""Delegated tasks."""

import re
import shutil
from itertools import count

import pytest

from signalbox.demo.script import calls, says
from tests.support.fakes.model import fails
from tests.support.rig.leases import expire_leases
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PROPOSE, SILENCE, rule
from worker.files import remove_tree

pytestmark = pytest.mark.slow

NAMES = ("north", "east", "south", "west")


def delegate(*names, **extras):
    return calls("delegate", tasks=[{"name": name, "task": f"Survey {name}."} | extras.get(name, {}) for name in names])


def outcomes(world):
    return {task["name"]: task["outcome"] for task in world.ticket()["tasks"]}


def requests_of(world, name):
    return [each for each in world.model.task_requests if f"Survey {name}" in each["messages"][1]["content"][:40]]


def results_of(world, name):
    return [each["content"] for each in requests_of(world, name)[-1]["messages"] if each["role"] == "tool"]


@pytest.fixture
def ungated(world):
    return world.start(rules=[rule(gates=[])])


def test_four_tasks_overlap_and_none_sees_anothers_context_or_files(sandboxed):
    world = sandboxed.start(rules=[rule(gates=[])])
    for name in NAMES:
        work = f"touch {name}.mark $SCRATCH/{name}.mark /tmp/{name}.mark; date +%s.%N; sleep 2; date +%s.%N"
        look = f"find /workspace /scratch /tmp {world.folder} -name '*.mark' 2>/dev/null"
        world.model.will_for_task(name, calls("shell", command=f"{work}; {look}"), says(f"{name} is fine."))
    world.model.will(calls("shell", command="touch lead.mark"), delegate(*NAMES), calls("shell", command="ls"), SILENCE)
    world.request()

    spans = [[float(each) for each in results_of(world, name)[0].split()[:2]] for name in NAMES]
    assert max(start for start, _ in spans) < min(end for _, end in spans)
    for name in NAMES:
        assert set(re.findall(r"(\w+)\.mark", results_of(world, name)[0])) == {name, "lead"}
        seen = str([each["messages"] for each in requests_of(world, name)])
        assert not [word for word in (*NAMES, "fix the greeting") if word != name and word in seen]
    _, report, listing = world.model.results
    assert all(f"{name} is fine." in report for name in NAMES) and "sleep" not in report
    assert re.findall(r"\w+\.mark", listing) == ["lead.mark"]


def test_the_tickets_cap_stops_them_all_and_a_resume_carries_on(world):
    world.start(budgets={"ticket": {"steps": 11}})
    numbers = count()
    world.model.tasks = dict.fromkeys(NAMES, lambda _: calls("todo", open=[str(next(numbers))]))
    world.model.will(delegate(*NAMES), says("Surveyed."))
    world.request()
    assert (world.state(), len(world.model.task_requests)) == (("parked", "budget"), 10)
    assert "sub-agents were stopped" in world.github.posts()[-1] and set(outcomes(world).values()) == {None}
    world.model.tasks = dict.fromkeys(NAMES, says("Fine."))
    world.say("@signalbox resume")
    assert (world.github.posts()[-1], set(outcomes(world).values())) == ("Surveyed.", {"done"})


@pytest.mark.main_flow
def test_a_later_task_starts_from_an_earlier_ones_work_and_the_lead_applies_both(ungated):
    ungated.remote.commit("main", {"lib/AGENTS.md": "Keep lib small.", "lib/a.sh": "true"}, "Add a guide")
    report = calls("write_file", path="$SCRATCH/out/notes/why.md", content="A typo.")
    ungated.model.will_for_task("north", calls("read_file", path="lib/a.sh"), FIX, report, says("Mended."))
    check = "sh test.sh; cat $SCRATCH/tasks/north/notes/why.md; printf '\\0' > logo.bin"
    ungated.model.will_for_task("east", calls("shell", command=check), says("It passes."))
    apply = [calls("apply_patch", path=f"$SCRATCH/tasks/{name}/changes.patch") for name in ("north", "east", "north")]
    ungated.model.will(delegate("east", "north", east={"after": ["north"]}), *apply, PROPOSE, SILENCE)
    ungated.request()
    assert "Mended." in requests_of(ungated, "east")[0]["messages"][1]["content"]
    assert str(requests_of(ungated, "north")[-1]["messages"]).count("Keep lib small.") == 1
    assert results_of(ungated, "east")[0].startswith("PASSED\nA typo.")
    assert "File: $SCRATCH/tasks/north/notes/why.md" in ungated.model.results[0]
    assert "patch does not apply" in ungated.model.results[3]
    assert ungated.remote.git("diff", "--name-only", "main", ungated.branches[0]).split() == ["greet.sh", "logo.bin"]
    assert list((ungated.workspace / "copies").iterdir()) == []


def test_one_failure_loses_no_other_task_and_those_that_are_stopped_sum_up(live):
    numbers, read = count(), calls("read_file", path="greet.sh")
    live.model.tasks = {"north": fails(400), "west": says("Fine."), "up": read}
    live.model.will_for_task("east", *[lambda _: calls("todo", open=[str(next(numbers))])] * 15, says("Half done."))
    live.model.will_for_task("down", read, fails(503))
    live.model.will(delegate(*NAMES, "up", "down", south={"after": ["north"]}, down={"steps": 1}), SILENCE)
    live.request()
    ends = {"north": "failed", "south": "skipped", "west": "done"} | dict.fromkeys(("east", "up", "down"), "unfinished")
    assert (outcomes(live), len(requests_of(live, "up"))) == (ends, 4)
    told = [each["messages"][-1]["content"][:28] for each in requests_of(live, "east")]
    notes = {step: text for step, text in enumerate(told, 1) if text.startswith("[signalbox]")}
    assert notes == {13: "[signalbox] You have 3 steps", 16: "[signalbox] You are stopped,"}
    _, east, _, _, up, down, _ = live.model.results[0].split("</data>")
    assert east.endswith('outcome="unfinished">\nIt reached its limit of 15 steps.\nHalf done.\n')
    assert "kept repeating read_file" in up and "did not sum up" in up and "Helo" in up
    assert "failed to sum up" in down and "Helo" in down


def test_a_message_reaches_the_lead_at_once_and_paused_tasks_lose_nothing(ungated):
    world, model = ungated, ungated.model
    gate = world.folder / "gate"
    slow = calls("shell", command=f"touch {gate}.reached; until [ -e {gate} ]; do sleep 0.05; done; echo once")
    model.will_for_task("north", FIX, slow, thinking := model.pause(), says("Lost."), says("Mended."))
    model.will_for_task("east", calls("shell", command="sh test.sh"), says("It passes."))
    model.will_for_task("west", says("Fine."))
    first = delegate("north", "east", "west", east={"after": ["north"]})
    model.will(first, says("Under way."), first, SILENCE, SILENCE)
    world.github.open_issue("maintainer", "A survey", "@signalbox go")
    until(lambda: gate.with_suffix(".reached").exists() and outcomes(world)["west"])

    # The lead answers, and goes on waiting, while the command still runs.
    world.github.comment("maintainer", 1, "@signalbox how is it going?")
    until(lambda: "Under way." in world.github.posts() and len(model.requests) == 3)
    assert re.findall(r'outcome="(\w+)"', model.results[0]) == ["paused", "paused", "done"]
    assert "It has taken 2 steps" in model.results[0] and "how is it going?" in model.inputs[-2]
    gate.touch()
    thinking.wait_until_reached()
    assert results_of(world, "north")[-1] == "once\n[exit code 0]"

    # It is asked once before it leaves them, and a later turn has only what a snapshot would hold.
    world.say("@signalbox leave it for now")
    assert "still paused: north, east" in model.results[-1] and world.state() == ("done", None)
    thinking.release()
    remove_tree(world.workspace / "copies")
    model.will(calls("delegate", resume=["south"]), calls("delegate", resume=["east"]), says("Surveyed."))
    world.say("@signalbox carry on")
    assert "Paused: north, east." in model.results[-2] and "north/changes.patch" in model.results[-1]
    assert "as they were last saved" in requests_of(world, "north")[-1]["messages"][-1]["content"]
    assert results_of(world, "east")[0].startswith("PASSED")
    assert (len(world.ticket()["tasks"]), set(outcomes(world).values())) == (3, {"done"})
    assert (len(requests_of(world, "west")), world.github.posts()[-1]) == (1, "Surveyed.")


def test_an_outage_of_one_repeats_no_other(live):
    live.model.will_for_task("north", calls("shell", command="echo once"), fails(503), says("Late."))
    live.model.will_for_task("east", says("Fine."))
    live.model.will(delegate("north", "east"), SILENCE)
    live.request()
    assert (outcomes(live), results_of(live, "north")) == ({"north": "done", "east": "done"}, ["once\n[exit code 0]"])


def test_a_task_shares_the_gates_has_only_its_tools_and_reaches_nobody(live):
    forbidden = [calls("ask", question="Hello?"), PROPOSE, delegate("south"), calls("shell", command="true")]
    live.model.will_for_task("north", FIX, *forbidden, says("@maintainer hello"))
    live.model.will(delegate("north", north={"tools": ["edit_file", "read_file"]}), SILENCE)
    live.request()
    edit, *others = results_of(live, "north")
    assert "read-only until a person approves" in edit
    assert len(others) == 4 and all(each.endswith("It has: edit_file, read_file.") for each in others)
    assert live.github.posts() == []


def test_tasks_that_cannot_be_run_are_refused_whole(live):
    live.model.will(
        delegate("north", "North"),
        delegate("north", north={"after": ["nowhere"]}),
        delegate("north", "east", north={"after": ["east"]}, east={"after": ["north"]}),
        delegate("north", north={"tools": ["ask"]}),
        delegate("../north"),
        SILENCE,
    )
    live.request()
    reasons = ["a name of its own", "names no task", "wait for each other", "cannot have ask", "tasks.0.name"]
    assert [reason in result for reason, result in zip(reasons, live.model.results, strict=True)] == [True] * 5
    assert live.ticket()["tasks"] == []


def test_links_in_a_tasks_folders_bring_nothing_back_from_the_host(ungated):
    (ungated.folder / "private").write_text("the operator's")
    plant = f"ln -s {ungated.folder}/private $SCRATCH/out/file; ln -s {ungated.folder} $SCRATCH/out/folder; mkfifo pipe"
    ungated.model.will_for_task("north", calls("shell", command=plant), says("Planted."))
    ungated.model.will(calls("shell", command=f"mkfifo pipe0; ln -s {ungated.folder} up"), delegate("north"), SILENCE)
    ungated.request()
    assert "could not be brought back" in ungated.model.results[1]
    assert not [path for path in (ungated.workspace / "scratch").rglob("*") if path.is_file()]


def test_after_a_kill_finished_tasks_are_not_repeated_and_the_rest_carry_on(sandboxed):
    world = sandboxed.start_process(rules=[rule(gates=[])], timing={"lease_seconds": 3})
    world.model.will_for_task("north", FIX, says("Mended."))
    hang = calls("shell", command="echo kept > $SCRATCH/mark; sleep 600")
    world.model.will_for_task("east", hang, calls("shell", command="cat $SCRATCH/mark"), says("Back."))
    world.model.will(delegate("north", "east"), SILENCE)
    world.github.open_issue("maintainer", "A survey", "@signalbox go")
    until(lambda: list(world.worker_data.glob("*/*/copies/*/scratch/mark")) and outcomes(world)["north"])
    world.daemon.kill()
    expire_leases(world)
    world.start_process().settle()
    interrupted, mark = results_of(world, "east")
    assert ("Interrupted" in interrupted, mark, len(requests_of(world, "north"))) == (True, "kept\n[exit code 0]", 2)
    assert "north/changes.patch" in world.model.results[0] and "Back." in world.model.results[0]


def test_stop_ends_the_tasks_commands(sandboxed):
    world = sandboxed.start()
    world.model.tasks = {"north": calls("shell", command="mkfifo $SCRATCH/line; sleep 600 > $SCRATCH/line")}
    world.model.will(delegate("north"))
    world.github.open_issue("maintainer", "A survey", "@signalbox go")
    (line,) = until(lambda: list(world.worker_data.glob("*/*/copies/*/scratch/line")))
    with line.open() as pipe:
        world.say("@signalbox stop")
        assert pipe.read() == ""  # returns only once its writer is dead
    assert world.state() == ("cancelled", "stopped")


def test_long_results_hide_no_task(live):
    live.model.tasks = {name: says(f"{name} finding. " * 600) for name in NAMES} | {"south": fails(400)}
    live.model.will(delegate(*NAMES), calls("read_file", path="$SCRATCH/tasks/east.md"), SILENCE)
    live.request()
    report, whole = live.model.results
    assert re.findall(r'outcome="(\w+)"', report) == ["done", "done", "failed", "done"]
    assert whole.count("east finding.") == 600


def test_tasks_whose_workspace_is_lost_are_not_reported_as_done(world):
    world.start(rules=[rule(gates=[])], budgets={"ticket": {"steps": 3}})
    world.model.will_for_task("north", FIX, says("Mended."))
    world.model.will(delegate("north", "east", east={"after": ["north"]}), SILENCE)
    world.request()
    shutil.rmtree(world.workspace)
    world.say("@signalbox resume")
    assert "Delegate them again" in world.model.results[0] and set(outcomes(world).values()) == {"failed"}


def test_edits_too_large_to_bring_back_fail_the_task_and_skip_what_needs_them(ungated):
    ungated.model.will_for_task("north", calls("shell", command="seq 900000 > some.txt"), says("Added."))
    ungated.model.will_for_task("east", calls("shell", command="cp some.txt a; cp a b; cp a c"), says("Copied."))
    ungated.model.will(delegate(*NAMES[:3], east={"after": ["north"]}, south={"after": ["east"]}), SILENCE)
    ungated.request()
    assert outcomes(ungated) == {"north": "done", "east": "failed", "south": "skipped"}


NEST = f"mkdir -p $SCRATCH/{'d/' * 1200}"


def test_a_tasks_copy_is_removed_however_deep_its_folders_go(ungated):
    ungated.model.will_for_task("north", calls("shell", command=NEST), says("Nested."))
    ungated.model.will(delegate("north"), says("Surveyed."))
    ungated.request()
    assert (ungated.github.posts()[-1], outcomes(ungated)) == ("Surveyed.", {"north": "done"})
    assert "turn.failed" not in [entry["action"] for entry in ungated.ticket()["audit"]]
    assert not list(ungated.workspace.glob("copies/*"))


def test_a_workspace_too_deep_to_copy_fails_the_task_and_not_the_turn(ungated):
    ungated.model.will(calls("shell", command=NEST), delegate("north"), says("I will do it myself."))
    ungated.request()
    remove_tree(ungated.workspace)  # pytest could not
    assert (ungated.github.posts()[-1], outcomes(ungated)) == ("I will do it myself.", {"north": "failed"})
    assert "could not be copied: its folders are nested too deeply" in ungated.model.results[-1]
