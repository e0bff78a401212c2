"""The schema that revisions build, and what the database itself refuses."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from sqlalchemy import inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError

import migrations
from router.explain.history import History
from tests.acceptance.releases.recorded import RELEASES, restore
from tests.support.builders.ledger import open_ticket, rows
from tests.support.harnesses.races import together
from tickets.db import database
from tickets.db.ledger import Ledger
from tickets.intake import verdicts
from tickets.models.tables import AuditEntry, Base, Mandate, Run
from tickets.runs import snapshots


@pytest.fixture
def empty(empty_url):
    with closing(Ledger(database.connect(empty_url))) as ledger:
        yield ledger


def execute(db, statement):
    db.execute(text(statement))


def start_up(ledger):
    together()
    migrations.upgrade(ledger.engine)
    return ledger.commit(open_ticket)


def test_upgrading_an_empty_database_gives_the_declared_schema(empty):
    migrations.upgrade(empty.engine)

    assert set(inspect(empty.engine).get_table_names()) == {*Base.metadata.tables, "alembic_version"}
    with empty.engine.begin() as connection:
        command.check(migrations.alembic_config(connection))


def test_events_and_snapshots_of_the_first_release_get_the_rows_that_they_lack(empty_url):
    stored = json.loads(RELEASES[0].read_text())
    events = stored["tables"]["events"]
    events += [events[1] | {"id": number, "delivery_id": str(number)} for number in range(26, 526)]  # past one batch

    with closing(Ledger(restore(empty_url, stored))) as ledger:
        migrations.upgrade(ledger.engine)
        past = {each.id: each for each in History(ledger, None)}
        steps = [ledger.query(snapshots.record_of, number).step for number in range(1, 6)]
        assert ledger.query(verdicts.of_event, 1) == []  # so `why` shows no estimate as a record

    assert list(past) == [each["id"] for each in events if each["content"]]
    assert {each.policy for each in past.values()} == {verdicts.ESTIMATED}
    assert (past[1].ruling.decision, past[1].ruling.rule, past[1].situation.tickets) == ("opened", "maintainers", ())
    approval = next(each for each in past.values() if each.gate)
    (ticket,) = approval.situation.tickets
    assert (approval.gate.name, approval.gate.ticket_id, ticket.id, ticket.follows) == ("plan", 1, 1, True)
    assert ticket.requesters == {approval.event.sender.identity, "github:@maintainer"}
    assert past[18].situation.first_seen_as == "E-17"
    assert steps == [None, None, 0, 0, 0]


@pytest.mark.parametrize("attempt", range(3))
def test_two_processes_can_start_on_an_empty_database_at_once(racers, empty_url, attempt):
    assert sorted(racers.run(empty_url, (start_up,))) == [1, 2]


@pytest.mark.parametrize("backend", ["postgresql"])
def test_a_start_waits_for_another_upgrade_however_long_it_takes(impatient, empty):
    waiting = text("SELECT count(*) FROM pg_locks WHERE waitstart < clock_timestamp() - interval '0.4s'")

    def upgrade_slowly(db):
        database.lock_name(db, "migrations")
        second = other.submit(migrations.upgrade, empty.engine)
        while not (second.done() or db.scalar(waiting)):
            time.sleep(0.01)
        return second

    with ThreadPoolExecutor(1) as other:
        empty.commit(upgrade_slowly).result()

    assert empty.commit(open_ticket) == 1


def test_a_failed_upgrade_leaves_nothing_behind(empty):
    empty.commit(execute, "CREATE TABLE steps (in_the_way INTEGER)")

    with pytest.raises(DBAPIError, match="already exists"):
        migrations.upgrade(empty.engine)

    assert inspect(empty.engine).get_table_names() == ["steps"]


def test_a_schema_from_a_newer_release_is_refused(ledger):
    ledger.commit(execute, "UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(migrations.NewerSchema, match="9999"):
        migrations.upgrade(ledger.engine)


@pytest.mark.parametrize("table", [AuditEntry, Mandate])
def test_history_cannot_be_rewritten(ledger, table):
    ledger.commit(open_ticket)
    ledger.commit(open_ticket)
    before = [(each.id, each.ticket_id) for each in rows(ledger, table)]

    for statement in ("UPDATE {} SET ticket_id = 1", "DELETE FROM {}"):
        with pytest.raises(DBAPIError, match="append-only"):
            ledger.commit(execute, statement.format(table.__tablename__))

    assert [(each.id, each.ticket_id) for each in rows(ledger, table)] == before


def test_a_row_cannot_refer_to_a_missing_ticket(ledger):
    with pytest.raises(IntegrityError):
        ledger.commit(lambda db: db.add(Run(ticket_id=404, role="lead")))


@pytest.mark.parametrize("backend", ["sqlite"])
def test_every_sqlite_connection_has_a_write_ahead_log_and_syncs_in_full(ledger):
    full = 2
    reading = ledger.engine.execution_options(reading=True)
    with ledger.engine.connect() as first, reading.connect() as second:
        for connection in (first, second):
            assert connection.scalar(text("PRAGMA journal_mode")) == "wal"
            assert connection.scalar(text("PRAGMA synchronous")) == full
