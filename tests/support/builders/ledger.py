"""Small ledger functions and values that put rows into a known state."""

from datetime import UTC, datetime
from types import SimpleNamespace

from alembic import command
from sqlalchemy import inspect, select

import migrations
from rules.decisions import Decision
from rules.events import Actor, Event, Exposure, Form, Place, Subject
from rules.policy import Policy
from rules.scope import STAGES, Scope
from tickets.approval import gates
from tickets.core import lifecycle, opening
from tickets.core.mandates import MandateTerms
from tickets.delivery import outbox
from tickets.intake import events
from tickets.intake.events import Arrival
from tickets.models.records import ChangeContent, DeployContent, PlanContent
from tickets.models.settings import Budget, Timing
from tickets.models.states import JobKind
from tickets.models.tables import Change, Job, Outgoing, Run, StoredEvent, Ticket
from tickets.models.writes import Notice
from tickets.queue import jobs, leases
from tickets.runs import transcript, turns

PLAN, CHANGE, DEPLOY = STAGES
LEASE = 600
THREAD = "github:acme/api#1"
MAINTAINER = Actor(source="github", id="1", login="maintainer")
TIMING = Timing()
LIVE = Policy(mode="live")
ROUTER = SimpleNamespace(only=None, policy=LIVE, timing=TIMING)  # as much of a router as its ledger functions read


def thread(number):
    return f"github:acme/api#{number}"


def arrival(delivery_id, where=THREAD, **fields):
    event = {
        "source": "github",
        "kind": "issue_comment.created",
        "form": Form.MESSAGE,
        "key": f"comment:{delivery_id}",
        "occurred_at": datetime(2020, 1, 1, tzinfo=UTC),
        "sender": MAINTAINER,
        "repo": "acme/api",
        "place": Place(thread=where),
        "subject": Subject(number=1, title="A bug"),
    }
    return Arrival("github", str(delivery_id), event["kind"], b"{}", Event(**event | fields), MAINTAINER.login)


def terms(*required, scope=Scope.DEPLOY, rule="team", **fields):
    return MandateTerms(MAINTAINER, "Fix it", "policy", scope, required, Budget(), rule, **fields)


def open_ticket(db, mandate=None, where=THREAD, *, repo=None, text="Fix it"):
    """Returns the id of a queued ticket. With no `repo`, it waits for no checkout."""
    place = Place(thread=where)
    ticket = opening.open_ticket(db, opening.NewTicket(text, place, Exposure.PUBLIC, repo), mandate or terms())
    opening.deliver(db, ticket, text, wakes=True, place=place)
    return ticket.id


def on_ticket(db, ticket_id, action, /, *args, **kwargs):
    return action(db, lifecycle.lock(db, ticket_id), *args, **kwargs)


def say(db, ticket_id, text, wakes=True):
    on_ticket(db, ticket_id, opening.deliver, text, wakes=wakes)


def start_turn(db, ticket_id):
    """Claims the ticket and reads its inbox."""
    (lease,) = turns.claim(db, 1, LEASE, ticket_id)
    read_inbox(db, lease)
    return lease


def read_inbox(db, lease):
    turns.read_inbox(db, leases.hold(db, lease), db.get(Run, transcript.lead_run(db, lease.id)))


def end_turn(db, lease):
    turns.end(db, leases.hold(db, lease))


def content(name, words="Fix the bug", change_id=1):
    if name is PLAN:
        return PlanContent(text=words)
    if name is DEPLOY:
        return DeployContent(repo="acme/api", pull=2, head=words, base_branch="main", merge_method="squash")
    return ChangeContent(
        change_id=change_id,
        repo="acme/api",
        branch="signalbox/fix",
        base_branch="main",
        parent="a" * 40,
        tree="b" * 40,
        commit="c" * 40,
        message=words,
        title="Fix",
        body="",
        author_name="Signalbox",
        author_email="signalbox@example.com",
        timestamp=0,
        is_first=True,
    )


def request(db, ticket_id, name, words="Fix the bug", insist=None):
    ticket = lifecycle.lock(db, ticket_id)
    change = Change(ticket_id=ticket_id, base="a", tree="b", bundle=b"", title="Fix", body="", stat="", diff="")
    db.add(change)
    db.flush()
    gate = gates.request(db, ticket, content(name, words, change.id), TIMING, insist=insist)
    lifecycle.settle(db, ticket)
    return gate


def ticket_at_gate(db, name=CHANGE):
    """The pending gate of a new ticket that waits for nothing else."""
    ticket_id = open_ticket(db, terms(name))
    end_turn(db, start_turn(db, ticket_id))
    return request(db, ticket_id, name)


def post(db, where=THREAD, rule=None, text="Hello"):
    outbox.post_without_ticket(db, rule, Notice(place=Place(thread=where), text=text))


def add_claimable(db, table, count=1):
    """Rows that are due, none of them behind another."""
    for number in range(count):
        if table is StoredEvent:
            events.store_events(db, [arrival(number, thread(number))])
        elif table is Outgoing:
            post(db, thread(number))
        elif table is Job:
            on_ticket(db, open_ticket(db), jobs.ask, JobKind.PREPARE_DEPLOY)
        else:
            open_ticket(db)


def claim(db, table, limit=100, seconds=LEASE):
    if table is StoredEvent:
        return [leases.take(stored, seconds) for stored in events.next_for(db, Decision.PENDING, limit)]
    if table is Outgoing:
        return outbox.claim(db, LIVE, limit, seconds, None)
    return {Ticket: turns, Job: jobs}[table].claim(db, limit, seconds, None)


LEASED_TABLES = [Ticket, StoredEvent, Job, Outgoing]


def rows(ledger, table, **equal):
    found = select(table).filter_by(**equal).order_by(*inspect(table).primary_key)
    return ledger.query(lambda db: db.scalars(found).all())


def row(ledger, table, row_id=1):
    return ledger.query(lambda db: db.get_one(table, row_id))


def add_missing_rows(db):
    """Runs revision 0018 again, over rows that were made to look older."""
    config = migrations.alembic_config(db.connection())
    command.stamp(config, "0017")
    command.upgrade(config, "0018")
    command.stamp(config, "head")
    command.stamp(config, "head")
