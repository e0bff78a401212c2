"""Sub-agents, summaries, the judge and budgets."""

import shutil
import signal
from itertools import count

from signalbox.demo.script import calls, says
from tests.faults.crashes.points import visiting
from tests.support.builders.ledger import rows
from tests.support.builders.long_runs import TOO_LONG, filler, with_window
from tests.support.builders.memory import WORK
from tests.support.builders.skills import audited
from tests.support.fakes.model import chooses, fails
from tests.support.rig.world import rule
from tickets.memory.tables import Extraction
from tickets.models.tables import Run, Summary

ASKING = [rule(scope="answer")]
DELEGATE = calls("delegate", tasks=[{"name": "look", "task": "Look around."}])


@visiting(commits="create_task_runs save_task journal.subagent.begin_step return_step end_task", tools="delegate")
def test_a_sub_agent(crashing):
    world = crashing
    world.model.tasks["Look around"] = lambda _: fails(503) if world.is_armed("return_step") else says("A needle.")
    world.start(rules=ASKING).will(DELEGATE, says("Found it."))
    world.request()
    assert world.github.posts() == ["Found it."] and "A needle." in world.model.results[-1]
    assert (len(rows(world.ledger, Run)), len(audited(world, "task.done"))) == (2, 1)
    assert str(world.model.task_requests[-1]["messages"]).count("Look around.") == 1


@visiting(commits="save_answer")
def test_a_message_while_a_sub_agent_works(crashing):
    world, working = crashing, crashing.model.pause()
    world.model.will_for_task("Look around", WORK[0], working, says("A needle."), says("A needle."))
    world.start(rules=ASKING).will(DELEGATE, says("Soon."), calls("delegate", resume=["look"]), says("Found it."))
    world.github.open_issue("maintainer", "A question", "@signalbox where is it?")
    working.wait_until_reached()
    world.github.comment("maintainer", 1, "@signalbox how long?")
    world.until(lambda: "Soon." in world.github.posts())
    working.release()
    world.settle()
    assert world.github.posts() == ["Soon.", "Found it."] and "A needle." in world.model.results[-1]
    assert [(run.spent_steps, run.end) for run in rows(world.ledger, Run, name="look")] == [(2, "done")]


@visiting(commits="abandon_calls adopt_workspace")
def test_a_workspace_that_is_lost_under_a_sub_agent(crashing):
    world, working = crashing, crashing.model.pause()
    world.model.will_for_task("Look around", working, says("Too late."))
    world.start(rules=ASKING).will(DELEGATE, says("It was lost."))
    world.github.open_issue("maintainer", "A question", "@signalbox where is it?")
    working.wait_until_reached()
    world.daemon.signal(signal.SIGKILL)
    world.daemon.wait()
    shutil.rmtree(world.workspace)
    world.settle()
    assert world.github.posts() == ["It was lost."]
    assert ["The workspace was lost" in each for each in world.model.results] == [True]
    assert sum("[signalbox] Your workspace" in each for each in world.model.inputs) == 1


@visiting(commits="save_window save_summary save_usage save_warning save_all_clear")
def test_a_run_that_outgrows_its_window_and_is_judged(crashing):
    world, numbers = crashing, count()

    def step(_request):
        if world.is_armed("save_window"):
            return TOO_LONG
        return filler(next(numbers), 3_000) if world.mines.armed else says("Done.")

    def judge(_request):
        return says('{"ok": false, "reason": "It strays."}' if world.is_armed("save_warning") else '{"ok": true}')

    world.model.otherwise, world.model.aside_steps["judge"] = step, judge
    world.start(rules=ASKING, models=with_window(world, 16_000), worker={"judge_every": 2})
    world.request("@signalbox audit every entry")
    assert (world.github.posts(), world.state()) == (["Done."], ("done", None))
    assert "audit every entry" in world.model.inputs[0]
    assert [len(audited(world, action)) for action in ("window.narrowed", "goal.drifting")] == [1, 1]
    blocks = [(each.first, each.last) for each in rows(world.ledger, Summary)]
    assert [first for first, _ in blocks[1:]] == [last + 1 for _, last in blocks[:-1]]


@visiting(commits="save_time end_parked")
def test_a_ticket_that_runs_out_of_time(crashing):
    world, thinking = crashing, crashing.model.pause()
    world.start(rules=ASKING, budgets={"ticket": {"minutes": 0.01}}).will(lambda _: thinking.hold())
    world.request()
    assert world.state() == ("parked", "budget")
    assert ["is parked" in each for each in world.github.posts()] == [True]


@visiting(commits="memory.handler.put_off end_on_hold gather_burst")
def test_a_spent_allowance(crashing):
    world, github = crashing, crashing.github
    rules = [rule(name="talk", labels=None, text="maybe", action="triage", scope="answer"), *ASKING]
    world.start(rules=rules, budgets={"day": {"steps": len(WORK)}}).will(*WORK)
    world.will(says("The second."), ticket=2)
    world.model.will_triage(chooses("answer", reply="The third."))

    github.open_issue("maintainer", "One", "@signalbox why?")
    world.until_struck("memory.handler.put_off")
    github.open_issue("maintainer", "Two", "@signalbox and why?")
    github.open_issue("maintainer", "Three", "@signalbox maybe?")
    world.until(lambda: not world.mines.armed and github.posts(3))
    assert (world.model.calls_made, world.model.asides["learn"]) == (len(WORK), [])

    world.start(budgets={"day": {}}).until(lambda: len(github.posts(3)) > 1 and github.posts(2))
    assert [github.posts(1), github.posts(2), github.posts(3)[1:]] == [["Done."], ["The second."], ["The third."]]
    assert rows(world.ledger, Extraction, ticket_id=1)[0].is_wanted or world.model.asides["learn"]
