"""Caps through the daemon. Every call here costs a dollar, and is counted from the model's own records."""

import pytest

from signalbox.demo.script import calls, completion, says
from signalbox.demo.serving import Response
from tests.support.fakes.model import chooses
from tests.support.rig.waiting import until
from tests.support.rig.world import rule
from tickets.core import alarms

pytestmark = pytest.mark.slow


def for_a_dollar(step):
    def respond(request):
        return Response(
            200,
            completion(step, request) | {"usage": {"prompt_tokens": 999, "completion_tokens": 1, "total_tokens": 1000}},
        )

    return respond


def working(first, count):
    return [for_a_dollar(calls("shell", command=f"echo {number}")) for number in range(first, first + count)]


@pytest.fixture
def priced(world):
    world.config["models"]["default"]["price"] = {"input": 1000, "output": 1000}
    world.configure(memory={"learn": False})
    return world


def is_held(world, number):
    return len(world.tickets) >= number and world.state(number) == ("queued", "budget")


def test_triage_and_sub_agents_spend_the_tickets_money(priced):
    priced.start(rules=[rule(action="triage")], budgets={"ticket": {"usd": 4}})
    priced.model.will_triage(for_a_dollar(chooses("open")))
    priced.model.will(for_a_dollar(calls("delegate", tasks=[{"name": "look", "task": "Look around."}])))
    priced.model.will_for_task("Look around", *working(0, 2), for_a_dollar(says("Nothing.")))

    priced.request()

    assert priced.state() == ("parked", "budget")
    assert (priced.model.calls_made + len(priced.model.task_requests), priced.ticket()["usage"]["usd"]) == (4, 4)
    assert any("It reached its limit of $4.00." in post for post in priced.github.posts(1))
    assert "tokens in, 4 out; $4.00" in priced.cli("show", "T-1").stdout
    priced.model.will(for_a_dollar(says("Done.")))
    priced.say("@signalbox resume")
    assert priced.state() == ("done", None)


def test_a_spent_day_holds_work_and_triage_with_one_alarm_until_the_cap_is_raised(priced):
    triaged = rule(name="triaged", text="maybe", action="triage")
    priced.start(rules=[triaged, rule()], budgets={"day": {"usd": 2}})
    priced.model.will(*working(0, 2))
    github = priced.github

    for number in (1, 2):
        github.open_issue("maintainer", "Work", "@signalbox do it")
        until(lambda number=number: is_held(priced, number) and github.status_messages(number))
    github.open_issue("reviewer", "More", "@signalbox maybe this too")
    until(lambda: github.posts(3))

    assert priced.model.calls_made == 2
    until(lambda: "**T-1** · on hold until 00:00 UTC: today's budget is spent" in github.status_messages(1)[0])
    assert github.posts(3) == ["This waits until 00:00 UTC, because today's budget is spent."]
    assert [alarm.title for alarm in priced.ledger.query(alarms.active)] == ["Today's budget is spent ($2.00)"]

    priced.model.otherwise = for_a_dollar(says("Done."))
    priced.model.will_triage(for_a_dollar(chooses("open")))
    priced.start(budgets={"day": {"usd": 10}}).settle()

    assert [ticket["state"] for ticket in priced.tickets] == ["done"] * 3
    assert not priced.ledger.query(alarms.active)


def test_one_persons_spent_budget_holds_up_nobody_else(priced):
    priced.start(rules=[rule(action="triage")], budgets={"person": {"tokens": 1000}})
    priced.model.will_triage(*[for_a_dollar(chooses("answer", reply=text)) for text in ("One.", "Two.")])

    priced.request()
    priced.say("@signalbox again")
    priced.say("@signalbox and me?", "reviewer")

    refusal = "Nothing is started, because today's budget for maintainer is spent. Ask again after 00:00 UTC."
    assert priced.github.posts(1) == ["One.", refusal, "Two."]
    assert priced.last_event("maintainer")["reason"] == "not triaged: today's budget for maintainer is spent"


def test_a_judge_that_spends_the_last_dollar_is_the_last_call(priced):
    priced.start(worker={"judge_every": 3}, budgets={"ticket": {"usd": 4}})
    priced.model.aside_steps["judge"] = for_a_dollar(says('{"ok": true}'))
    priced.model.will(*working(0, 3))

    priced.request()

    assert (priced.model.calls_made, len(priced.model.asides["judge"]), priced.state()) == (3, 1, ("parked", "budget"))
