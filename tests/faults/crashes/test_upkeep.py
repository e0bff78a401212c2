"""A crash on top of something else: a failing service, a restart, a reload, a clean-up."""

import signal

from adapters import clock
from signalbox.demo.script import calls, says
from signalbox.demo.serving import Response
from tests.faults.crashes.points import visiting
from tests.support.builders.ageing import age
from tests.support.builders.ledger import on_ticket, rows
from tests.support.builders.skills import audited
from tests.support.fakes.faults import error
from tests.support.rig.world import REPO, rule
from tickets.core import alarms, lifecycle
from tickets.models.states import TicketState, Waiting
from tickets.models.tables import StoredEvent

ASKING = [rule(scope="answer")]
DOWN = error(503, "Down")


@visiting(
    commits="""routing.handler.record_error wait_in_line jobs.handler.record_error turn.handler.record_error
        rpc.handler.record_error record_failure delivery.handler.record_error record_cut_off"""
)
def test_every_job_meets_a_failure(crashing):
    world, github = crashing, crashing.github
    world.expects_crashes = True
    world.fail_while_armed("jobs.handler.record_error", "GET", f"/repos/{REPO}$", DOWN)
    world.fail_while_armed("rpc.handler.record_error", "GET", "/issues/1$", DOWN)
    world.fail_while_armed("record_failure", "POST", "/comments$", DOWN)
    world.fail_while_armed("delivery.handler.record_error", "POST", "/comments$", Response(201, {}))  # unforeseen
    look = calls("look", what="issue")
    world.start(rules=ASKING, timing={"send_seconds": 3})
    world.will(lambda _: None if any(map(world.is_armed, ("turn.handler.record_error", "record_cut_off"))) else look)
    world.will(says("One."), says("Two."))
    world.request()

    world.fail_while_armed("wait_in_line", "GET", "/reviewer/permission", DOWN)
    github.comment("reviewer", 1, "Said first.")
    world.until_struck("routing.handler.record_error")
    github.comment("maintainer", 1, "@signalbox said second")
    world.until_struck("wait_in_line")
    world.settle()

    heard = "".join(world.model.inputs)
    assert (heard.count("Said first."), heard.count("said second")) == (1, 1)
    assert heard.index("Said first.") < heard.index("said second")
    assert (github.posts(), world.state()) == (["One.", "Two."], ("done", None))


@visiting(commits="record_clock adopt_policy periodic.start periodic.handler.record_error finish_task finish_poll")
def test_starting_and_polling(crashing):
    world, github = crashing.poll_only(), crashing.github
    world.fail_while_armed("periodic.handler.record_error", "GET", "/issues$", DOWN)
    world.start(rules=ASKING, slack={"catch_up_seconds": 0}).will(says("Because."))
    world.until(lambda: not world.mines.armed)
    world.arm(commits="finish_poll")
    github.open_issue("maintainer", "A question", "@signalbox why?")
    world.until(lambda: github.posts() and not world.mines.armed and world.is_idle())
    assert (github.posts(), len(world.tickets)) == (["Because."], 1)


@visiting(commits="renew give_back make_up_for_sleep")
def test_a_long_step_through_restarts_and_sleep(crashing):
    world, thinking = crashing, crashing.model.pause()
    world.start(rules=ASKING, timing={"sleep_seconds": 2, "lease_seconds": 6})
    world.will(lambda _: thinking.hold() if world.mines.armed else says("At last."))
    world.github.open_issue("maintainer", "A question", "@signalbox why?")
    world.until_struck("renew")
    while world.is_armed("give_back"):
        asked = world.model.calls_made
        world.start().until(lambda asked=asked: world.model.calls_made > asked)
    while world.is_armed("make_up_for_sleep"):
        world.start().until(lambda: world.daemon.logged("sandbox.ready"))  # by when it watches for sleep
        world.daemon.signal(signal.SIGSTOP)
        wakes_at = clock.after(2.5)
        world.until(lambda wakes_at=wakes_at: clock.now() > wakes_at)
        woken, armed = world.daemon, world.mines.armed
        woken.signal(signal.SIGCONT)
        if armed:  # a busy machine can pass for a sleeping one, and get there first
            world.until(lambda woken=woken, armed=armed: world.mines.armed != armed or not woken.is_running)
    thinking.release()
    world.settle()
    assert (world.github.posts(), world.state()) == (["At last."], ("done", None))


@visiting(commits="note_live_rules raise_refused alarms.clear")
def test_reloading(crashing):
    world, file = crashing, crashing.folder / "signalbox.toml"

    def reload_until_struck(commit, change):
        while world.is_armed(commit):
            world.settle()
            armed = world.mines.armed
            change()
            world.daemon.signal(signal.SIGHUP)
            world.until(lambda armed=armed: world.mines.armed != armed)
            world.start()

    def mend_after_refusal():
        file.write_text("mode = ")
        world.daemon.signal(signal.SIGHUP)
        world.until(lambda: world.ledger.query(alarms.active))
        world.configure()

    world.start(rules=[]).will(says("Because."))
    reload_until_struck("raise_refused", lambda: file.write_text("mode = "))
    reload_until_struck("alarms.clear", mend_after_refusal)
    reload_until_struck("note_live_rules", lambda: world.configure(rules=[rule(name=f"rule-{len(world.daemons)}")]))
    world.request()
    assert (world.github.posts(), world.ledger.query(alarms.active)) == (["Because."], [])


@visiting(commits="repair_ticket remove_payloads remove_transcript discard_workspace")
def test_repairs_and_retention(crashing):
    world, github = crashing, crashing.github
    world.start(rules=ASKING, watchdog={"every_seconds": 0.2}).will(says("One."), says("Woken."))
    world.will(says("Two."), ticket=2)
    world.request()
    world.request()
    world.ledger.commit(on_ticket, 1, lifecycle.move, TicketState.WAITING, Waiting.GATE)  # for one that is not there
    world.until(lambda: len(github.posts(1)) > 1 and world.is_idle())

    world.stop()
    world.ledger.commit(age)
    world.start(retention={"payload_days": 30, "transcript_days": 30}, workspaces={"keep_days": 30})
    world.until(lambda: not world.mines.armed)
    world.start().until(lambda: not list(world.folder.glob(".signalbox/workspaces/T-*")))
    github.deliver(*github.deliveries[0])
    world.settle()

    assert (github.posts(), world.events[-1]["decision"]) == (["One.", "Two.", "Woken."], "duplicate")
    assert [len(audited(world, action)) for action in ("ticket.repaired", "transcript.removed")] == [1, 1]
    assert len(rows(world.ledger, StoredEvent, payload=None)) == len(world.events) - 1
