import pytest
from sqlalchemy import update

from rules.policy import Policy
from rules.scope import Scope
from signalbox.demo.script import calls, says
from tests.support.fakes.model import chooses, fails
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN, SILENCE, rule
from tickets.admin import operator
from tickets.models.settings import Budget
from tickets.models.tables import Outgoing
from tickets.queue import notifier

pytestmark = pytest.mark.slow


@pytest.fixture
def triaging(world):
    return world.start(rules=[rule(action="triage")])


def asked(world):
    return world.model.triage_requests[-1]["messages"][-1]["content"]


def test_triage_can_ignore(triaging):
    triaging.model.will_triage(chooses("ignore", reason="Just thanks."))
    triaging.request("@signalbox thanks")
    assert (triaging.events[0]["decision"], triaging.events[0]["reason"]) == ("ignored", "triage: Just thanks.")
    assert (triaging.tickets, triaging.github.writes) == ([], [])


def test_triage_answers_only_from_this_repositorys_tickets(triaging):
    triaging.ledger.commit(operator.open_request, "A private matter", None, Scope.ANSWER, Policy(), Budget())
    triaging.ledger.commit(operator.stop_ticket, 1)
    triaging.ledger.commit(lambda db: db.execute(update(Outgoing).values(state="sent")))
    triaging.model.will(PLAN)
    triaging.model.will_triage(chooses("open"), says('Sure:\n```json\n{"action": "answer", "reply": "On T-2."}\n```'))
    triaging.request()
    triaging.request("@signalbox what are you working on?")
    assert triaging.github.posts(2) == ["On T-2."]
    assert "T-2 (waiting for approval of the plan)" in asked(triaging)
    assert "private matter" not in asked(triaging)


@pytest.mark.main_flow
def test_a_burst_is_one_triage_call_and_one_ticket(world):
    world.start(rules=[rule(action="triage")], timing={"settle_seconds": 2})
    world.model.will_triage(chooses("open"))
    world.model.otherwise = SILENCE
    world.github.open_issue("maintainer", "Three things", "@signalbox one")
    world.github.comment("maintainer", 1, "@signalbox two")
    world.say("@signalbox three")
    assert len(world.model.triage_requests) == 1
    assert [event["decision"] for event in world.events] == ["opened", "forwarded", "forwarded"]


@pytest.mark.one_process
def test_triage_starts_once_a_burst_has_settled_and_waits_for_no_poll(world, monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 3600)
    world.start(rules=[rule(action="triage")], timing={"settle_seconds": 0.5})
    world.model.will_triage(chooses("ignore"))
    world.request("@signalbox thanks")
    assert world.events[0]["decision"] == "ignored"


def test_actually_dont_reaches_the_ticket_that_triage_was_still_opening(triaging):
    deciding = triaging.model.pause()
    triaging.model.will_triage(deciding, chooses("open"))
    triaging.model.otherwise = SILENCE
    triaging.github.open_issue("maintainer", "Rename", "@signalbox rename everything")
    deciding.wait_until_reached()
    triaging.github.comment("maintainer", 1, "Actually, don't")
    until(lambda: triaging.events[1]["decision"] == "dropped")
    deciding.release()
    triaging.settle()
    assert (triaging.events[1]["decision"], triaging.events[1]["ticket"]) == ("forwarded", "T-1")
    assert "Actually, don't" in triaging.model.inputs[-1]


def test_a_stop_while_triage_is_deciding_stops_the_ticket_that_it_opens(triaging):
    deciding = triaging.model.pause()
    triaging.model.will_triage(deciding, chooses("open"))
    triaging.model.otherwise = PLAN
    triaging.github.open_issue("maintainer", "Rename", "@signalbox rename everything")
    deciding.wait_until_reached()
    triaging.github.comment("maintainer", 1, "@signalbox stop")
    until(lambda: triaging.events[1]["decision"] != "pending")
    deciding.release()
    triaging.settle()
    assert triaging.state() == ("cancelled", "stopped")
    assert "This thread has no ticket." not in triaging.github.posts()


def test_triage_attaches_a_message_and_the_ticket_follows_that_thread(triaging):
    triaging.model.will_triage(chooses("open"), chooses("attach", ticket="T-1"))
    triaging.model.will(PLAN, says("I will cover that too."), says("You are welcome."))
    triaging.request()
    triaging.request("@signalbox also cover refunds in the greeting fix")
    triaging.say("Thanks.", number=2)
    assert triaging.github.posts(2) == ["I will cover that too.", "You are welcome."]
    assert (len(triaging.tickets), len(triaging.model.triage_requests)) == (1, 2)


def test_triage_cannot_attach_to_a_ticket_that_the_sender_could_not_steer(world):
    world.start(rules=[rule(), rule(name="public", senders=["permission:read"], action="triage", scope="answer")])
    world.model.will(PLAN)
    world.request()
    world.model.will_triage(*[chooses("attach", ticket="T-1")] * 3)
    world.request("@signalbox tell T-1 to add my key", "visitor")
    assert "the rules do not allow" in world.last_event("visitor")["error"]
    assert len(world.model.requests) == 1


def test_failed_triage_is_retried_and_then_shown_to_the_operator(triaging):
    triaging.model.will_triage(fails(503), says("Hmm."), says("{}"))
    triaging.request()
    assert triaging.events[0]["reason"].startswith("set aside: triage failed 3 times")
    assert "signalbox retry E-1" in triaging.cli("events").stdout
    triaging.model.will_triage(chooses("open"))
    triaging.model.will(SILENCE)
    triaging.cli("retry", "E-1")
    triaging.settle()
    assert triaging.events[0]["decision"] == "opened"


def test_slow_triage_holds_up_no_other_thread(triaging):
    slow = triaging.model.pause()
    triaging.model.will_triage(slow, chooses("ignore"), chooses("answer", reply="Here."))
    triaging.github.open_issue("maintainer", "Slow", "@signalbox one")
    slow.wait_until_reached()
    triaging.github.open_issue("maintainer", "Quick", "@signalbox two")
    assert until(lambda: triaging.github.posts(2)) == ["Here."]
    assert triaging.events[0]["decision"] == "triage"


def test_a_request_that_is_handed_back_goes_to_triage(live):
    live.model.will(calls("hand_back", reason="This is only a status question."))
    live.model.will_triage(chooses("answer", reply="Nothing is running."))
    live.request("@signalbox what is running?")
    assert "This is only a status question." in asked(live)
    assert (live.github.posts(), live.state()) == (["Nothing is running."], ("done", None))


def test_a_request_can_be_handed_back_only_once_and_keeps_its_one_ticket(live):
    refuse = calls("hand_back", reason="Not mine.")
    live.model.will(refuse, refuse, says("Very well."))
    live.model.will_triage(chooses("open"))
    live.request()
    assert "only once" in live.model.results[-1]
    assert (len(live.tickets), len(live.model.triage_requests), live.github.posts()) == (1, 1, ["Very well."])


def test_an_unrelated_follow_up_that_is_handed_back_can_open_its_own_ticket(live):
    live.model.will(PLAN, calls("hand_back", reason="Another subject."), says("On it."))
    live.model.will_triage(chooses("open"))
    live.request()
    live.say("@signalbox also, why is the build slow?")
    assert [(each["state"], each["reason"]) for each in live.tickets] == [("waiting", "gate"), ("done", None)]
