"""Runs the state machine, always with the same seeds."""

import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from adapters import clock
from router.routing.priority import Throttle
from tests.faults.model_checking.machine import Signalbox
from tickets.models.tables import Base

# Several seeds with few runs each: from the tenth run on, Hypothesis mostly varies the runs that it has had.
SETTINGS = settings(
    max_examples=9,
    stateful_step_count=20,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
SITUATIONS = {
    "a duplicate was routed",
    "a gated write left",
    "a stale worker was fenced off",
    "a ticket was carried through",
    "a write was looked for",
}


def empty(engine, sqlite_template):
    """Runs share an engine, because a new one would compile every statement again."""
    if engine.dialect.name == "sqlite":
        with closing(sqlite3.connect(sqlite_template)) as template, closing(engine.raw_connection()) as connection:
            template.backup(connection.driver_connection)
        return
    with engine.begin() as connection:
        connection.exec_driver_sql("SET LOCAL session_replication_role = replica")  # some tables are append-only
        for table in Base.metadata.tables.values():
            connection.execute(table.delete())


@pytest.mark.parametrize(
    ("backend", "seeds"),
    [
        pytest.param("sqlite", range(3), id="sqlite"),
        pytest.param("sqlite", range(3, 7), id="sqlite-longer", marks=pytest.mark.slow),
        pytest.param("postgresql", range(7, 9), id="postgresql", marks=pytest.mark.slow),
    ],
)
@pytest.mark.timeout(600)
def test_the_promises_hold_whatever_happens_in_whatever_order(ledger, sqlite_template, monkeypatch, seeds):
    seen = Counter()
    monkeypatch.setattr(Throttle, "must_wait", lambda *_: False)  # a clock that stands still would look like a flood
    monkeypatch.setattr(Throttle, "gives_way_to_stop", lambda *_: False)  # it goes by real time

    async def at_once(call, *args):
        return call(*args)

    monkeypatch.setattr("asyncio.to_thread", at_once)  # senders are stepped by hand, with no event loop

    def set_clock(moment):
        monkeypatch.setattr(clock, "now", lambda: moment)

    def new_machine():
        set_clock(datetime(2030, 1, 1, tzinfo=UTC))
        empty(ledger.engine, sqlite_template)
        return Signalbox(ledger, set_clock, seen)

    for number in seeds:
        run_state_machine_as_test(seed(number)(new_machine), settings=SETTINGS)
    assert set(+seen) == SITUATIONS, "the runs were too tame to show anything"
