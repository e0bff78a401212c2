"""What operators do. It happens whole or not at all, and they are told when nobody can say which."""

import signal
import sqlite3
from contextlib import closing

import httpx

from rules.events import Place
from signalbox.demo.script import says
from tests.faults.crashes.points import visiting
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import PLAN, row, rows
from tests.support.builders.memory import FACT, known
from tests.support.rig.console import client, make_token, signed_in
from tests.support.rig.world import rule
from tickets.admin import tokens
from tickets.core import alarms
from tickets.db.ledger import IN_DOUBT
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.states import WriteState
from tickets.models.tables import Alarm, Gate, InboxMessage, Outgoing, StoredEvent, Ticket
from tickets.models.writes import Notice
from tickets.queue import pause


def everything_in(world):
    with closing(sqlite3.connect(world.ledger.engine.url.database)) as connection:
        return list(connection.iterdump())


def run(world, *args):
    """Once with a kill that must leave no trace, and once with a fault that comes too late to matter."""
    if world.is_killing:
        before = everything_in(world)
        assert (world.fork(*args).wait(), everything_in(world)) == (-signal.SIGKILL, before)
        assert world.fork(*args).wait() == -signal.SIGKILL
    else:
        command = world.fork(*args)
        assert command.wait() == 1 and IN_DOUBT in command.text


def times_told(world, words):
    return sum(words in message.text for message in rows(world.ledger, InboxMessage))


@visiting(
    commits="""approve_gate reject_gate stop_ticket resume_ticket reply_to_ticket pause.begin pause.end open_request
        carry_on"""
)
def test_steering(crashing):
    world, ledger = crashing, crashing.ledger
    for _ in range(2):
        ledger.commit(builders.ticket_at_gate, PLAN)
    run(world, "approve", "T-1")
    run(world, "reject", "T-2", "--reason", "Too big.")
    assert [gate.state for gate in rows(ledger, Gate)] == ["approved", "rejected"]
    run(world, "stop", "T-1")
    assert world.state() == ("cancelled", "stopped")
    run(world, "resume", "T-1")
    run(world, "reply", "T-1", "Go on.")
    run(world, "pause")
    assert ledger.query(pause.current)
    run(world, "unpause")
    run(world, "ask", "Why?")
    run(world, "ask", "--ticket", "T-3", "And how?")
    assert [ticket.state for ticket in rows(ledger, Ticket)] == ["queued"] * 3
    assert [times_told(world, words) for words in ("Too big.", "resumed it", "Go on.", "Why?", "And how?")] == [1] * 5


def _go_wrong(db):
    events.store_events(db, [builders.arrival(number) for number in (1, 2)])
    for number in (1, 2):
        events.set_aside(db, db.get_one(StoredEvent, number), "a look-up failed")
        outbox.post_without_ticket(db, None, Notice(place=Place(thread=builders.thread(number)), text="Hello"))
        db.flush()
        outbox.close(db, db.get_one(Outgoing, number), WriteState.FAILED, "it was refused")
    alarms.raise_once(db, "disk", "The disk is full", "Make room.")


@visiting(commits="events.retry events.dismiss undelivered.retry undelivered.dismiss alarms.dismiss")
def test_clearing_the_inbox(crashing):
    world, ledger = crashing, crashing.ledger
    ledger.commit(_go_wrong)
    for command in ("retry E-1", "dismiss E-2", "retry W-1", "dismiss W-2", "dismiss A-1"):
        run(world, *command.split())
    assert [(each.decision, each.error) for each in rows(ledger, StoredEvent)] == [("pending", None), ("dropped", None)]
    assert [each.state for each in rows(ledger, Outgoing)] == ["pending", "withdrawn"]
    assert row(ledger, Alarm).dismissed_by


@visiting(commits="tokens.create tokens.revoke create_link import_facts forget take_over")
def test_keeping_tokens_facts_and_backups(crashing):
    world, ledger = crashing, crashing.ledger
    run(world, "token", "create", "laptop", "--operator")
    assert [each["name"] for each in ledger.query(tokens.report)] == ["laptop"]
    run(world, "token", "revoke", "laptop")
    assert ledger.query(tokens.report) == []
    run(world, "sign-in")
    (world.folder / "facts.md").write_text(f"## acme/api\n- {FACT}\n- Releases are cut on Mondays.\n")
    run(world, "memory", "import", "facts.md")
    run(world, "memory", "forget", known(ledger)[FACT].name)

    assert world.fork("backup", "backup.db").wait() == 0
    world.configure(data_dir="restored")
    world.reopen_ledger()
    run(world, "restore", "backup.db")
    assert list(known(world.ledger)) == ["Releases are cut on Mondays."] and world.ledger.query(pause.current)


@visiting(commits="take_over")
def test_moving_never_leaves_two_ledgers_that_can_run(crashing):
    world = crashing
    world.ledger.commit(builders.open_ticket)
    world.reopen_ledger()
    world.configure(data_dir="moved")

    run(world, "restore", ".signalbox/ledger.db", "--move")

    assert (len(world.tickets), world.ledger.query(pause.current)) == (1, None)
    world.configure(data_dir=None)
    assert "moved to another database" in world.cli("tickets").stderr


def attempt(world, commit, request, told=IN_DOUBT):
    """Repeats `request` until its commit has gone through, though no answer says so."""
    while world.is_armed(commit):
        try:
            response = request()
        except httpx.TransportError:
            world.daemon.wait()
            world.revive()
        else:
            assert response.status_code == 503 and told in response.text


@visiting(commits="note_use store_request act_in_console sign_in sign_out")
def test_the_console(crashing):
    world = crashing.start(rules=[rule()])
    world.will(says("Because."), says("Like so."))
    token = make_token(world)
    bearer = {"authorization": f"Bearer {token}"}

    def call(method, path, headers=bearer, **options):
        with client(world, **headers) as http:
            return http.request(method, path, **options)

    def ask():
        return call("POST", "/api/v1/tickets", bearer | {"idempotency-key": "one"}, json={"text": "Why?"})

    attempt(world, "note_use", lambda: call("GET", "/api/v1/tickets"), told="Try again")
    attempt(world, "store_request", ask)
    assert ask().json() == {"id": "T-1"}
    world.settle()
    attempt(world, "act_in_console", lambda: call("POST", "/api/v1/tickets/T-1/reply", json={"text": "And how?"}))
    world.settle()
    assert (len(world.tickets), times_told(world, "Why?"), times_told(world, "And how?")) == (1, 1, 1)

    attempt(world, "sign_in", lambda: call("POST", "/sign-in", {}, data={"token": token}))
    browser, csrf = signed_in(world, token)
    with closing(browser):
        session = {"cookie": "; ".join(map("=".join, browser.cookies.items())), "x-csrf-token": csrf}
    attempt(world, "sign_out", lambda: call("POST", "/api/v1/sign-out", session))
    assert call("GET", "/api/v1/tickets", session).status_code == 401
