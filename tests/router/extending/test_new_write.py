"""A kind of write is one folder and one line, and gets every check without asking."""

import sys
from importlib import import_module

import pytest

from router.writes.handlers import HANDLERS
from rules.scope import GateName
from tickets.approval import gates
from tickets.core import lifecycle
from tickets.delivery import outbox
from tickets.models import writes

pytestmark = pytest.mark.one_process


@pytest.fixture
def toy(world, monkeypatch):
    """Imported afresh and then forgotten, so that no other test meets its kind."""
    monkeypatch.setattr(writes, "KINDS", dict(writes.KINDS))
    toy = import_module(f"{__package__}.toy_write")  # folder
    monkeypatch.setitem(HANDLERS, toy.FileReleaseNote, toy.ReleaseNoteHandler())  # line
    world.start(timing={"send_seconds": 1})
    yield toy
    del sys.modules[toy.__name__]


def file_note(world, toy):
    """Queues one behind the ticket's change gate, and returns its state and all that was filed."""

    def queue(db):
        gate = gates.latest(db, 1, GateName.CHANGE)
        outbox.perform(db, lifecycle.lock(db, 1), toy.FileReleaseNote(section="Fixes"), gate)

    world.ledger.commit(queue)
    world.settle()
    (row,) = [row for row in world.ledger.query(outbox.of_ticket, 1) if row.kind == "release_note"]
    return row.state, row.error, [note[1:] for note in HANDLERS[toy.FileReleaseNote].filed]


@pytest.mark.parametrize("loses_answers", [False, True])
def test_it_is_sent_once_for_an_approved_change(world, toy, loses_answers):
    HANDLERS[toy.FileReleaseNote].loses_answers = loses_answers
    world.reach_pull_request()
    assert file_note(world, toy) == ("sent", None, [("Fixes", "Fix the greeting")])
    assert world.github.posts().count("Filed under Fixes.") == 1


def test_it_is_not_sent_without_its_gate(world, toy):
    world.reach_change_gate()
    assert file_note(world, toy) == ("withdrawn", "its gate is pending", [])


def test_it_is_not_sent_after_a_stop(world, toy):
    world.reach_pull_request()
    world.say("@signalbox stop")
    assert file_note(world, toy) == ("withdrawn", "the ticket is cancelled", [])


def test_every_kind_has_a_handler():
    assert set(HANDLERS) == set(writes.KINDS.values())
