"""A PostgreSQL that falls silent without closing its connections, as in a failover."""

import ctypes
import re
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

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


@pytest.mark.parametrize("is_asked", [False, True], ids=["before a statement", "before its answer"])
def test_silence_ends_the_transaction_and_the_next_one_connects_anew(over_tcp, is_asked):
    connections = []

    def wait_for_ever(db):
        connections.append(socket_of(db))
        if not is_asked:
            deafen(connections[0])
        db.execute(text(SLEEP))

    with ThreadPoolExecutor(1) as other:
        waiting = other.submit(over_tcp.commit, wait_for_ever)
        until(lambda: connections and (not is_asked or over_tcp.query(is_sleeping)), "the statement")
        with connections[0] as connection:
            deafen(connection)
            try:
                until(waiting.done, "the silence to be noticed")
            except AssertionError:
                connection.shutdown(socket.SHUT_RDWR)  # or the thread would never end
                raise

    assert isinstance(waiting.exception(), LedgerUnavailable)
    assert over_tcp.commit(lambda db: db.scalar(text("SELECT 1"))) == 1
