"""A stop holds every write: however it travels, whatever is ahead of it, and even if it cannot be handled."""

import json
from contextlib import contextmanager

import pytest
from sqlalchemy import func, select

from adapters import clock
from router.github.events import read_delivery
from signalbox.demo.script import calls, says
from tests.support.builders.late_states import start_at_deploy_gate
from tests.support.fakes.faults import error
from tests.support.fakes.slack_workspace import MAINTAINER, REVIEWER
from tests.support.rig.slack_world import SlackWorld, slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, PROPOSE, SILENCE, rule
from tickets.intake import events
from tickets.models.tables import StoredEvent

pytestmark = pytest.mark.slow

STOP = "@signalbox stop"


@contextmanager
def unheard(service):
    """Its deliveries are lost."""
    service.is_delivering = False
    yield service
    service.is_delivering = True


def look_ups(world, login):
    return sum(request.path.endswith(f"/{login}/permission") for request in world.github.requests)


@pytest.mark.main_flow
def test_a_stop_that_no_poll_has_seen_holds_the_push(world):
    world.poll_only(seconds=3600).start(rules=[rule(gates=["plan"])]).model.will(PLAN, FIX, PROPOSE)
    world.github.open_issue("maintainer", "The greeting", "@signalbox fix it")
    world.start().settle()  # a start polls
    world.github.comment("reviewer", 1, STOP)
    assert world.cli("approve", "T-1", world.approval_line().split()[-1]).returncode == 0
    world.settle()
    assert (world.branches, world.state()) == ([], ("cancelled", "stopped"))
    assert "on its way" not in world.github.posts(1)[-1]


def test_a_review_is_held_although_its_ticket_is_done(world):
    world.start(rules=[rule(scope="answer", writes={"review": True})])
    number = world.github.open_pull("maintainer", "A fix", {"greet.sh": "echo Hello\n"})

    def review_as_a_stop_is_lost(_):
        world.github._add_comment("reviewer", number, STOP)
        return calls("review", summary="Looks fine.", comments=[])

    world.model.will(calls("look", what="diff"), review_as_a_stop_is_lost)
    world.model.otherwise = SILENCE
    world.say("@signalbox review this", number=number)
    assert (world.github.reviews, world.state()) == ([], ("cancelled", "stopped"))


def test_a_merge_waits_for_a_thread_that_cannot_be_read_and_for_a_closed_issue_and_obeys_a_review(world):
    start_at_deploy_gate(world)
    world.github.issues[1].update(state="closed", closed_at=clock.after(600).isoformat())  # after the approval
    world.approve()
    assert not world.github.merges and "#1 was closed" in world.github.posts(1)[-1]

    world.github.issues[1].update(state="open", closed_at=None)
    fault = world.github.fail("GET", "/pulls/2/reviews", error(502, "Down"), times=None)
    world.github.comment("maintainer", 1, "@signalbox resume")
    until(lambda: "cannot read its threads" in (world.ticket()["detail"] or ""), "the wait to show")
    with unheard(world.github) as github:
        github.review("reviewer", 2, STOP)
    fault.clear()
    world.settle()
    assert (world.github.merges, world.state()) == ([], ("cancelled", "stopped"))


def test_a_comment_that_is_edited_into_a_stop_holds_the_push(live):
    live.model.will(PLAN)
    live.request()
    comment = live.say("@signalbox status", "reviewer")
    live.model.will(FIX, PROPOSE)
    live.approve()
    with unheard(live.github) as github:
        github.edit_comment("reviewer", 1, comment, STOP)
    live.approve()
    assert (live.branches, live.state()) == ([], ("cancelled", "stopped"))


@pytest.fixture
def team(_sealed_environment, tmp_path, monkeypatch):
    world = SlackWorld(tmp_path, monkeypatch)
    yield world
    world.close()


@pytest.mark.parametrize("where", ["in its thread", "beside it"])
def test_a_stop_that_a_silent_socket_never_brought_holds_the_push(team, where):
    team.use_socket_mode().start(rules=[slack_rule(gates=["change"])]).model.will(FIX, PROPOSE)
    request = team.post()
    with unheard(team.slack) as slack:
        slack.reply(MAINTAINER, request, STOP) if where == "in its thread" else slack.post(MAINTAINER, f"{STOP} T-1")
    team.press()
    assert (team.branches, team.state()) == ([], ("cancelled", "stopped"))


@pytest.mark.one_process
@pytest.mark.parametrize(
    ("said", "way_out", "is_pushed"),
    [("stop", "resume", True), ("stop", "dismiss", True), ("reject", "retry", False)],
)
def test_a_stop_that_is_set_aside_holds_the_push_until_a_person_settles_it(world, said, way_out, is_pushed):
    world.start(rules=[rule(gates=["change"])], timing={"retry_seconds": 1e-6}).model.will(FIX, PROPOSE)
    world.model.otherwise = says("Understood.")
    world.request()
    fault = world.github.fail("GET", "/reviewer/permission", error(500, "Down"), times=None)
    world.say(f"@signalbox {said}", "reviewer")
    world.approve()
    assert fault.hits == 16 and world.branches == []
    assert sum("may have told it to stop" in post for post in world.github.posts(1)) == 1

    fault.clear()
    if way_out == "resume":
        world.say("@signalbox resume")
    else:
        [set_aside] = [event["id"] for event in world.events if event["error"]]
        assert world.cli(way_out, set_aside).returncode == 0
        world.settle()
    assert bool(world.branches) is is_pushed and world.state()[0] != "parked"
    assert not [event for event in world.events if event["error"]]


def test_a_stop_by_name_in_slack_that_is_set_aside_holds_the_ticket_that_it_names(team):
    team.start(rules=[slack_rule(gates=["change"])], timing={"retry_seconds": 1e-6}).model.will(FIX, PROPOSE)
    request = team.post()
    fault = team.slack.fail("users.info", error(500, "Down"), times=None)
    team.command("stop T-1", REVIEWER)
    fault.clear()
    team.press()
    assert (team.branches, team.state()) == ([], ("parked", "held"))
    assert any("may have told it to stop" in post for post in team.slack.posts(request))


@pytest.mark.one_process
def test_a_stop_that_breaks_routing_holds_its_ticket_unless_it_is_an_outsiders(live, monkeypatch):
    live.model.will(PLAN)
    live.request()
    live.expects_crashes = True
    monkeypatch.setattr("router.routing.handler.with_own_labels", lambda *_: 1 / 0)
    live.say(STOP, "visitor")
    assert live.state() == ("waiting", "gate")
    live.say(STOP, "reviewer")
    assert live.state() == ("parked", "held")


def waiting(db):
    return db.scalar(select(func.count()).where(StoredEvent.decision == "pending"))


def store(world, comments):
    """As webhooks would, but far more quickly."""
    github, arrivals = world.github, []
    for login, number, text in comments:
        issue = github.issues[1] | {"id": number, "number": number}
        payload = github.payload("created", login, issue=issue, comment=github._text(login, text))
        arrivals.append(read_delivery("issue_comment", f"d{next(github.ids)}", json.dumps(payload).encode(), payload))
    world.ledger.commit(events.store_events, arrivals)


def routed_before_the_stop(db):
    """From when the reviewer's stop was stored until it was obeyed. Settling an event dates its `due_at`."""
    stop = db.scalars(select(StoredEvent).where(StoredEvent.sender == "reviewer")).one()
    meanwhile = StoredEvent.due_at.between(stop.received_at, stop.due_at)
    return db.scalar(select(func.count()).where(meanwhile, StoredEvent.decision != "pending", StoredEvent.id < stop.id))


@pytest.mark.one_process
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_stop_is_obeyed_before_20_more_of_5000_waiting_events_are_routed(world, request, database):
    if database == "postgresql":
        world.configure(database_url=request.getfixturevalue("postgres").new_database())
    world.start().model.will(PLAN)
    world.request()
    own_thread = [(f"fan{number % 5}", 1, "+1") for number in range(300)]
    forged = [(f"troll{number % 2}", 1, STOP) for number in range(200)]
    unrelated = [("visitor", 10 + number, "Thanks!") for number in range(5500)]
    store(world, [*unrelated[:4500], *own_thread, *forged, *unrelated[4500:]])
    until(lambda: world.ledger.query(waiting) < 5900, "routing to be under way", every=0.005)

    world.github.comment("reviewer", 1, STOP)
    left = world.ledger.query(waiting)
    until(lambda: world.state()[0] == "cancelled", "the stop")
    routed = world.ledger.query(routed_before_the_stop)
    print(f"routed meanwhile on {database}: {routed}, with {left} waiting")
    assert left > 5000 and routed < 20


@pytest.mark.one_process
def test_a_stop_passes_a_crowd_in_its_thread_and_what_it_passed_starts_nothing(live):
    live.model.will(PLAN)
    live.request()
    assert live.cli("pause").returncode == 0
    before = [("maintainer", 1, "@signalbox and the farewell too"), ("maintainer", 1, "@signalbox resume")]
    store(live, [*[("visitor", 1, "+1")] * 60, *before, ("reviewer", 1, STOP)])
    assert live.cli("unpause").returncode == 0
    live.settle()
    assert live.ledger.query(routed_before_the_stop) < 20 and look_ups(live, "visitor") == 1
    assert [ticket["state"] for ticket in live.tickets] == ["cancelled"]

    live.model.otherwise = says("Understood.")
    live.say("@signalbox resume")
    assert "and the farewell too" in "".join(live.model.inputs)


def test_someone_who_is_refused_and_then_given_the_right_is_heard_at_once(live):
    live.model.will(PLAN)
    live.request()
    live.say(STOP, "visitor")
    live.github.permissions["visitor"] = "write"
    live.say(STOP, "visitor")
    assert live.state() == ("cancelled", "stopped")
