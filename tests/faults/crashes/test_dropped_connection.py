"""The lost answer for real: PostgreSQL commits, and the connection drops before it can say so."""

import socket
import tempfile
import threading
from contextlib import closing, suppress
from urllib.parse import parse_qs, urlsplit

import pytest

from signalbox.demo.script import says
from tests.support.builders import ledger as builders
from tests.support.rig.world import rule
from tickets.db import database
from tickets.db.ledger import CommitInDoubt, Ledger
from tickets.models.tables import Ticket


class Relay:
    """For each statement in `doomed`, swallows the answer to the next COMMIT that follows it."""

    def __init__(self, url, folder):
        self.doomed = []
        server = {key: value for key, (value,) in parse_qs(urlsplit(url).query).items()}
        self.url = url.replace(server["host"], folder)
        self._server = f"{server['host']}/.s.PGSQL.{server['port']}"
        self._listener = socket.create_server(f"{folder}/.s.PGSQL.{server['port']}", family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with closing(self._listener):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=(self._listener.accept()[0],), daemon=True).start()

    def _carry(self, client):
        is_doomed, is_committing = False, threading.Event()
        with client, socket.socket(socket.AF_UNIX) as server, suppress(OSError):
            server.connect(self._server)
            threading.Thread(target=_answer, args=(server, client, is_committing), daemon=True).start()
            while chunk := client.recv(65_536):
                for statement in [each for each in self.doomed if each in chunk and not is_doomed][:1]:
                    self.doomed.remove(statement)
                    is_doomed = True
                if is_doomed and b"COMMIT" in chunk:
                    is_committing.set()
                server.sendall(chunk)


def _answer(server, client, is_committing):
    with suppress(OSError):
        while (chunk := server.recv(65_536)) and not is_committing.is_set():
            client.sendall(chunk)
        client.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(postgres, postgres_template):
    url = postgres.new_database(copy_of=postgres_template)
    # Not under pytest's folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="signalbox-relay-") as folder, closing(Relay(url, folder)) as relay:
        yield relay


def test_the_ledger_says_that_it_is_in_doubt_and_does_not_try_again(relay):
    with closing(Ledger(database.connect(relay.url))) as ledger:
        relay.doomed.append(b"INSERT INTO tickets")
        with pytest.raises(CommitInDoubt):
            ledger.commit(builders.open_ticket)
        assert len(builders.rows(ledger, Ticket)) == 1


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_request_gets_one_ticket_and_one_reply(relay, crashing):
    world, github = crashing.start(database_url=relay.url, rules=[rule(scope="answer")]), crashing.github
    world.will(says("Because."))
    relay.doomed += [
        b"INSERT INTO events",
        b"INSERT INTO tickets",
        b"INSERT INTO steps",
        b"INSERT INTO usage",
        b"receipt=",
    ]
    world.request()  # which is delivered again after the 503
    assert [event["decision"] for event in world.events[:2]] == ["opened", "duplicate"]
    assert (relay.doomed, github.posts(), len(github.reactions), len(world.tickets)) == ([], ["Because."], 1, 1)
