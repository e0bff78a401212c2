"""A PostgreSQL that falls silent without closing its connections, as in a failover."""

import ctypes
import re
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import pytest
from sqlalchemy import make_url, text

from tests.support.rig.parts import program
from tests.support.rig.waiting import until
from tickets.db import database
from tickets.db.ledger import Ledger, LedgerUnavailable

pytestmark = pytest.mark.slow

SO_ATTACH_FILTER = 26
DROP_EVERY_PACKET = struct.pack("HBBI", 0x06, 0, 0, 0)  # BPF for "return 0"
SLEEP = "SELECT pg_sleep(600)"


@pytest.fixture
def over_tcp(postgres, tmp_path):
    """The rig's server has only a Unix socket, which cannot lose packets."""
    url, log = make_url(postgres.new_database()), tmp_path / "socat.log"
    server = f"UNIX-CONNECT:{url.query['host']}/.s.PGSQL.{url.query['port']}"
    log.touch()
    with subprocess.Popen(
        [program("socat"), "-d", "-d", "-lf", log, "TCP-LISTEN:0,bind=127.0.0.1,fork", server]
    ) as relay:
        port = int(until(lambda: re.search(r"listening on .*:(\d+)\n", log.read_text()), "socat to listen")[1])
        with closing(Ledger(database.connect(url.set(host="127.0.0.1", port=port, query={})))) as ledger:
            yield ledger
        postgres.drop_database(url.render_as_string())
        relay.terminate()


def socket_of(db):
    return socket.fromfd(db.connection().connection.fileno(), socket.AF_INET, socket.SOCK_STREAM)


def deafen(connection):
    code = ctypes.create_string_buffer(DROP_EVERY_PACKET)
    connection.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(code)))


def is_sleeping(db):
    return db.scalar(text("SELECT count(*) FROM pg_stat_activity WHERE query = :query"), {"query": SLEEP})


def hang_up(connection):
    with connection, suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def test_silence_before_a_statement_or_its_answer_ends_the_transaction_and_the_next_one_connects_anew(over_tcp):
    """Both at once, on a connection each, since either takes 20 seconds."""
    connections = []

    def wait_for_ever(db, is_asked):
        connections.append(connection := socket_of(db))
        cleanup.callback(hang_up, connection)  # or after a failure the thread would never end
        if not is_asked:
            deafen(connection)
        db.execute(text(SLEEP))

    with ThreadPoolExecutor(2) as others, ExitStack() as cleanup:
        before_its_answer = others.submit(over_tcp.commit, wait_for_ever, True)
        until(lambda: over_tcp.query(is_sleeping), "the statement")
        deafen(connections[0])
        before_a_statement = others.submit(over_tcp.commit, wait_for_ever, False)
        until(before_its_answer.done, "the silence before an answer to be noticed")
        until(before_a_statement.done, "the silence before a statement to be noticed")

    assert isinstance(before_its_answer.exception(), LedgerUnavailable)
    assert isinstance(before_a_statement.exception(), LedgerUnavailable)
    assert len(connections) == 2
    assert over_tcp.commit(lambda db: db.scalar(text("SELECT 1"))) == 1
