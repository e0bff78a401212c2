"""A source is one folder and one line."""

import re
import sys
from importlib import import_module
from itertools import count
from pathlib import Path

import httpx
import pytest
from sqlalchemy.orm import Session

import router
from rules.events import Place
from rules.sources import SOURCES, Traits
from tests.support.fakes.model import says
from tests.support.rig.world import FIX, PLAN, PROPOSE, REPO, rule
from tickets.delivery import outbox
from tickets.models.tables import Outgoing
from tickets.models.writes import Notice

pytestmark = pytest.mark.one_process


@pytest.fixture
def pager(world, monkeypatch):
    monkeypatch.setattr(router, "__path__", [*router.__path__, str(Path(__file__).with_name("toy_sources"))])  # folder
    monkeypatch.setitem(SOURCES, "pager", Traits("Pager", is_chat=True))  # line
    world.start(rules=[rule(source="pager", senders=["pager:on-call"], repos=[REPO], scope="change")])
    yield PagerUser(world)
    del sys.modules["router.pager.source"]


class PagerUser:
    def __init__(self, world):
        self._world, self._ids = world, count()

    def say(self, text, sender="on-call"):
        message = {"id": next(self._ids), "from": sender, "room": "ops", "thread": "1", "text": text}
        httpx.post(f"{self._world.daemon.url}/webhooks/pager", json=message, trust_env=False).raise_for_status()
        self._world.settle()

    def approve(self, sender="on-call"):
        self.say(re.findall(r"@signalbox approve \w{12}", "\n".join(self.posts))[-1], sender)

    @property
    def posts(self):
        return list(import_module("router.pager.source").POSTS.values())


def test_a_ticket_goes_from_a_request_through_its_gates_to_a_pull_request(world, pager):
    world.model.will(PLAN, FIX, PROPOSE, says("I opened #1."))
    pager.say("@signalbox please fix the greeting")
    pager.approve("passer-by")
    assert world.gates()["plan"] == "pending"

    pager.approve()
    assert (world.gates()["change"], world.branches) == ("pending", [])
    pager.approve()

    assert "Hello" in world.remote.git("show", f"{world.branches[0]}:greet.sh")
    assert "requested in Pager." in world.github.pull(1)["body"]
    assert world.github.pull(1)["title"] == "Fix the greeting"
    assert pager.posts.count("I opened #1.") == 1


def test_the_rules_and_stop_hold_there(world, pager):
    pager.say("@signalbox please fix the greeting", "passer-by")
    assert (world.tickets, world.model.requests) == ([], [])

    world.model.will(PLAN)
    pager.say("@signalbox please fix the greeting")
    pager.say("@signalbox stop")
    assert world.state() == ("cancelled", "stopped")


def test_a_post_to_an_unknown_source_fails_by_name_and_goes_nowhere_else(live):
    live.ledger.commit(outbox.post_without_ticket, None, Notice(place=Place(thread=f"pager:{REPO}#1"), text="Hello"))
    live.settle()
    row = live.ledger.query(Session.get_one, Outgoing, 1)
    assert (row.state, row.error) == ("failed", "pager is not a source that this process serves")
    assert live.github.posts() == []
