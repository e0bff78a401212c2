"""A throwaway PostgreSQL server that listens only on a socket in a temporary folder."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

import migrations
from tests.support.rig.parts import missing
from tickets.db import database

_ROLE = "signalbox"
_PORT = 5432  # only names the socket file; spelled out so that a developer's PGPORT changes nothing
_START_SECONDS = 60
_SETTINGS = {
    "listen_addresses": "",
    "port": _PORT,
    "fsync": "off",  # tests stop processes, never the machine
    "shared_buffers": "16MB",
    "deadlock_timeout": "100ms",
    "timezone": "Asia/Kathmandu",  # far from UTC, so that nothing can lean on the server's zone
}


@contextmanager
def postgres_server(within=None):
    programs, account = _programs(), _account()
    # Not under pytest's folder, which another user cannot enter and whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="signalbox-pg-", dir=within) as folder:
        server = Postgres(programs, Path(folder), account)
        try:
            server.start()
            yield server
        finally:
            server.stop()


def migrated(address):
    engine = database.connect(address)
    migrations.upgrade(engine)
    engine.dispose()
    return address


def number_tickets_without_gaps(url):
    """For tests that name tickets by number. A sequence skips that of a ticket that was undone."""
    body = "SELECT pg_advisory_xact_lock(1); SELECT coalesce(max(id), 0) + 1 FROM tickets"
    with psycopg.connect(url) as connection:
        connection.execute(f"CREATE FUNCTION next_ticket() RETURNS bigint LANGUAGE sql AS '{body}'")
        connection.execute("ALTER TABLE tickets ALTER id SET DEFAULT next_ticket()")


class Postgres:
    def __init__(self, programs, folder, account):
        self._programs = programs
        self._folder = folder
        self._as_owner = {"cwd": folder, **account}
        self._numbers = count(1)
        self._process = None
        if account:
            os.chown(folder, account["user"], account["group"])
        options = [f"--username={_ROLE}", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        made = subprocess.run([programs / "initdb", *options, "data"], capture_output=True, text=True, **self._as_owner)
        if made.returncode:
            raise RuntimeError(f"initdb failed: {made.stderr}")

    def new_database(self, copy_of=None):
        """The URL of a new database: an empty one, or a copy of one that nobody is connected to."""
        name = f"ledger_{next(self._numbers)}"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {_name(copy_of) if copy_of else 'template0'}")
        return f"postgresql://{_ROLE}@/{name}?host={self._folder}&port={_PORT}"

    def drop_database(self, url):
        with self._connect() as connection:
            connection.execute(f"DROP DATABASE {_name(url)} WITH (FORCE)")

    def start(self):
        """Returns once the server accepts connections. Its databases outlast a stop."""
        if self._process and self._process.poll() is None:
            return
        settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        log = self._folder / "server.log"
        with log.open("ab") as output:
            command = [self._programs / "postgres", "-D", "data", "-k", self._folder, *settings]
            self._process = subprocess.Popen(command, stdout=output, stderr=output, **self._as_owner)
        give_up = time.monotonic() + _START_SECONDS
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > give_up:
                raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def stop(self):
        """Drops every connection, and returns once the server is gone."""
        self._end(signal.SIGINT)

    def crash(self):
        """With no checkpoint, so that the next start recovers from the log."""
        self._end(signal.SIGQUIT)

    def _end(self, number):
        if self._process:
            self._process.send_signal(number)
            self._process.wait()
            self._process = None

    def _connect(self):
        return psycopg.connect(host=str(self._folder), port=_PORT, user=_ROLE, dbname="postgres", autocommit=True)

    def _is_ready(self):
        try:
            self._connect().close()
        except psycopg.OperationalError:
            return False
        return True


def _name(url):
    return urlsplit(url).path.removeprefix("/")


def _programs():
    """Debian keeps the server's programs off the PATH."""
    if found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return found[-1].parent
    return Path(shutil.which("initdb") or missing("PostgreSQL")).resolve().parent


def _account():
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    try:
        owner = pwd.getpwnam("postgres")
    except KeyError:
        missing("a `postgres` user to run PostgreSQL as")
    return {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []}
