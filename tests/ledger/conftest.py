"""Every test that takes `ledger`, `url` or `empty_url` runs once on SQLite and once on PostgreSQL."""

import shutil
from contextlib import closing
from datetime import timedelta

import pytest

from adapters import clock
from tests.ledger.rivals import Rivals
from tests.rig.postgres import migrated
from tickets.db import database
from tickets.db.ledger import Ledger


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "ledger.db"
    migrated(f"sqlite:///{path}")
    return path


@pytest.fixture
def empty_url(backend, request, tmp_path):
    if backend == "sqlite":
        return f"sqlite:///{tmp_path}/empty.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def url(backend, request, tmp_path):
    if backend == "sqlite":
        yield f"sqlite:///{shutil.copy(request.getfixturevalue('sqlite_template'), tmp_path)}"
        return
    server = request.getfixturevalue("postgres")
    address = server.new_database(copy_of=request.getfixturevalue("postgres_template"))
    yield address
    server.drop_database(address)


@pytest.fixture
def ledger(url):
    with closing(Ledger(database.connect(url))) as opened:
        yield opened


@pytest.fixture
def impatient(monkeypatch):
    """List this before `ledger`, which reads the limits when it connects."""
    monkeypatch.setattr(database, "_LOCK_WAIT_SECONDS", 0.2)


@pytest.fixture
def outage(backend, request, ledger, tmp_path):
    """`begin()` takes the database away, and `end()` brings it back."""
    if backend == "sqlite":
        yield _Unmounted(ledger, tmp_path)
        return
    stopped = _Stopped(request.getfixturevalue("postgres"))
    yield stopped
    stopped.end()


@pytest.fixture(scope="session")
def rivals():
    with closing(Rivals()) as pair:
        yield pair


@pytest.fixture
def advance(monkeypatch):
    """Moves this process's clock forward by a number of seconds."""

    def by(seconds):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + timedelta(seconds=seconds))

    return by


class _Stopped:
    def __init__(self, server):
        self.begin, self.end = server.stop, server.start


class _Unmounted:
    def __init__(self, ledger, folder):
        self._engine, self._folder, self._elsewhere = ledger.engine, folder, folder.with_suffix(".away")

    def begin(self):
        self._folder.rename(self._elsewhere)
        self._engine.dispose()

    def end(self):
        self._elsewhere.rename(self._folder)
