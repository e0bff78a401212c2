"""What a day may cost when the config does not say, and commands for many tickets at once."""

import tomllib
from itertools import count

import pytest

from signalbox.demo.script import calls, completion, says
from signalbox.demo.serving import Response
from tests.support.fakes.model import fails
from tests.support.rig.leases import expire_leases
from tests.support.rig.waiting import until
from tickets.budgets import spend
from tickets.core import alarms

pytestmark = pytest.mark.slow


def ask(world, tickets):
    for _ in range(tickets):
        world.github.open_issue("maintainer", "A question", "@signalbox why?")


def states(world):
    return {(ticket["state"], ticket["reason"]) for ticket in world.tickets}


@pytest.mark.parametrize(
    ("price", "budgets", "raised"),
    [
        ({"input": 0, "output": 10}, {}, {"usd": 1000}),
        (None, {"timezone": "UTC", "day": {"steps": 9999}}, {"usd": False}),
    ],
)
def test_ten_tickets_that_loop_are_held_at_the_daily_cap(world, price, budgets, raised):
    def loop(body):
        reply = completion(calls("todo", items=[f"Step {next(numbers)}"]), body)
        return Response(200, reply | {"usage": {"prompt_tokens": 1, "completion_tokens": 1_000_000}})

    numbers, world.model.otherwise = count(), loop
    world.config["models"]["default"] |= {"price": price} if price else {}
    ask(world.start(worker={"slots": 2}, budgets=budgets), 10)
    until(lambda: len(world.tickets) == 10 and states(world) <= {("queued", "budget"), ("parked", "budget")})
    assert len(world.model.requests) <= (10 if price else 20) + 2
    assert len(world.ledger.query(alarms.active)) == 1

    world.model.otherwise = says("Because.")
    world.start(budgets={"day": raised}).settle()
    assert ("queued", "budget") not in states(world) and not world.ledger.query(alarms.active)


def test_init_writes_the_cap_out(world):
    assert not world.cli("init", "--preset", "solo", "--login", "maintainer", "--repo", "acme/api").returncode
    assert tomllib.loads((world.folder / "signalbox.toml").read_text()).get("budgets") == {"day": {"usd": 100}}


def test_a_call_that_is_dropped_stopped_or_killed_counts_by_estimate(sandboxed):
    world, stopped, killed = sandboxed, sandboxed.model.pause(), sandboxed.model.pause()
    world.model.will(None, stopped, says("Unheard."), killed, says("Unheard."), says("Because."))
    ask(world.start_process(timing={"lease_seconds": 4}), 1)
    stopped.wait_until_reached()
    world.say("@signalbox stop")
    world.github.comment("maintainer", 1, "@signalbox resume")
    killed.wait_until_reached()
    world.daemon.kill()
    expire_leases(world)
    world.start().settle()
    spent = world.ledger.query(spend.ever)
    assert spent.calls == 4 and spent.input_tokens > 4 * 500


def test_stop_and_resume_take_several_tickets(live):
    live.model.otherwise = fails(400)
    ask(live, 3)
    live.settle()
    stopped = live.cli("stop", "T-9", "T-1", "T-1")
    assert (stopped.returncode, stopped.stdout) == (1, "Stopped T-1.\n") and "no ticket T-9" in stopped.stderr
    live.model.otherwise = says("Because.")
    assert live.cli("resume", "--all").stdout == "Resumed T-2.\nResumed T-3.\n"
    live.settle()
    assert states(live) == {("cancelled", "stopped"), ("done", None)}
