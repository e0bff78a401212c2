"""A model that is down or refuses its key, and a request that only one ticket's model cannot take."""

import time

import pytest
from sqlalchemy.orm import Session

from signalbox.config.secrets_file import load_with_secrets
from signalbox.demo.script import calls, says
from tests.support.fakes.model import KEY, chooses, fails
from tests.support.rig.waiting import until
from tests.support.rig.world import rule
from tickets.budgets import spend
from tickets.core import alarms
from tickets.models.tables import Ticket

pytestmark = pytest.mark.slow

WATCHFUL = {"every_seconds": 0.2, "model_minutes": 0.001}
NO_CREDIT = fails(400, "Your credit balance is too low to access the API.")


def ask(world, count, text="@signalbox why?"):
    return [world.github.open_issue("maintainer", "A question", text) for _ in range(count)]


def states(world):
    return [(ticket["state"], ticket["reason"]) for ticket in world.tickets]


def raised(world):
    return [alarm.title for alarm in world.ledger.query(alarms.active)]


def wait_for_line(world, count):
    def has_settled():
        found = states(world)
        return found == [("queued", "model")] * count or ("parked", "stuck") in found

    until(has_settled, lambda: str(states(world)))
    assert ("parked", "stuck") not in states(world)


def test_fifty_tickets_wait_out_every_kind_of_outage_under_one_alarm(world):
    world.model.otherwise = fails(401)
    world.start(watchdog=WATCHFUL, timing={"retry_seconds": 0.05})
    issues = ask(world, 50)
    wait_for_line(world, 50)
    until(lambda: raised(world))
    world.github.comment("maintainer", issues[-1], "@signalbox status")
    assert "its key was refused" in until(lambda: world.github.status_messages(issues[-1]))[0]
    assert len(world.model.requests) < 30

    for outage in (NO_CREDIT, fails(403), fails(429), fails(529), lambda _: None, says("Because.")):
        before, world.model.otherwise = len(world.model.requests), outage
        until(lambda before=before: len(world.model.requests) > before)
        assert ("parked", "stuck") not in states(world)
    world.settle()
    assert states(world) == [("done", None)] * 50
    assert all(world.github.posts(issue) == ["Because."] for issue in issues)
    assert len(world.daemon.logged("alarm.raised")) == 1
    until(lambda: not raised(world))


@pytest.mark.one_process
def test_a_key_that_is_replaced_in_its_file_needs_no_restart(world, monkeypatch):
    secrets = world.folder / ".signalbox" / "secrets.env"
    secrets.parent.mkdir()
    secrets.write_text("MODEL_API_KEY=a-revoked-key\n")
    monkeypatch.delenv("MODEL_API_KEY")
    world.configure(rules=[rule(action="triage")])
    load_with_secrets(world.folder / "signalbox.toml")
    ask(world.start(watchdog=WATCHFUL), 2)
    until(lambda: raised(world) or world.github.posts())
    assert not world.github.posts() and all("key was refused" in each["reason"] for each in world.events)
    world.model.will_triage(*[chooses("answer", reply="Because.")] * 2)
    secrets.write_text(f"MODEL_API_KEY={KEY}\n")
    world.settle()
    assert world.github.posts() == ["Because."] * 2


def test_a_sub_agent_outlasts_an_outage_that_costs_its_ticket_no_minutes(live):
    def hang(_):
        time.sleep(0.5)
        return fails(504)

    live.model.will(calls("delegate", tasks=[{"name": "north", "task": "Look north."}]), says("Found."))
    live.model.will_for_task("north", hang, fails(402), fails(401), says("A needle."))
    began = time.monotonic()
    live.request()
    assert "A needle." in live.model.results[-1] and live.state() == ("done", None)
    assert live.ledger.query(Session.get_one, Ticket, 1).spent_seconds < time.monotonic() - began - 0.5


def test_a_provider_that_takes_requests_and_never_answers_does_not_spend_the_days_budget(world):
    world.model.otherwise = lambda _: None
    ask(world.start(timing={"retry_seconds": 0.05}), 3)
    until(lambda: ("queued", "model") in states(world))
    counted, before = world.ledger.query(spend.ever).calls, len(world.model.requests)
    until(lambda: len(world.model.requests) > before + 2)
    assert world.ledger.query(spend.ever).calls == counted


def test_requests_that_alone_fail_end_their_tickets_and_hold_no_other(live):
    live.model.otherwise = lambda body: fails(502) if "poison" in str(body) else says("Because.")
    ask(live, 2, "@signalbox poison")
    ask(live, 1)
    live.settle()
    assert states(live).count(("parked", "stuck")) == 2 and ("done", None) in states(live)
    assert sum("poison" in str(request) for request in live.model.requests) <= 2 * 12


def test_at_a_terminal_an_outage_is_reported_after_three_tries(world):
    world.model.otherwise = fails(529, "Overloaded")
    world.configure()
    result = world.cli("ask", "why?")
    assert result.returncode and "Overloaded" in result.stdout + result.stderr and world.model.calls_made == 3


def test_on_a_fleet_only_the_host_whose_key_is_refused_steps_back(world, fleet):
    world.model.otherwise = says("Because.")
    world.configure(watchdog=WATCHFUL, timing={"retry_seconds": 0.5})
    fleet.start_router()
    faulty = fleet.start_host({"MODEL_API_KEY": "a-revoked-key"})
    ask(world, 4)
    wait_for_line(world, 4)
    fleet.start_host()
    world.settle()
    assert world.github.posts() == ["Because."] * 4
    assert until(lambda: raised(world)) == [f"The model for work is failing on {faulty.name}"]


@pytest.mark.one_process
def test_a_turn_keeps_its_reply_while_postgresql_has_no_room(world, postgres):
    def run(statement):
        with world.ledger.engine.begin() as connection:
            connection.exec_driver_sql(statement)

    world.model.otherwise = says("Because.")
    world.start(database_url=postgres.new_database(), timing={"lease_seconds": 6})
    run("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; END$$")
    run("CREATE TRIGGER no_room BEFORE INSERT ON usage EXECUTE FUNCTION no_room()")
    ask(world, 1)
    until(lambda: "disk_full" in world.daemon.text)
    run("DROP TRIGGER no_room ON usage")
    world.settle()
    assert (world.github.posts(), world.model.calls_made) == (["Because."], 1)
