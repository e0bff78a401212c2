"""Clients that connect, and then send too little or too much."""

import re
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from tests.support.rig.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.one_process]

HEAD = b"POST /webhooks/github HTTP/1.1\r\nHost: x\r\n"
LARGE = 25 * 2**20


def connect(world, sockets, sent):
    url = urlsplit(world.daemon.url)
    client = sockets.enter_context(socket.create_connection((url.hostname, url.port), 30))
    with suppress(ConnectionError):
        client.sendall(sent)
    return client


def deliver(world, size=0):
    return world.github.post_webhook("ping", b'{"zen": "%s"}' % (b"a" * size)).status_code


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def test_idle_connections_and_huge_unsigned_bodies_keep_no_delivery_out(sandboxed):
    world = sandboxed.start_process()
    pid = world.daemon.process.pid
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (1024, 1024))
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    world.settle()

    with ExitStack() as sockets:
        halves = [b"", HEAD, HEAD + b"Content-Length: 9\r\n\r\n{"]
        for number in range(1050):
            connect(world, sockets, halves[number % 3])
        assert httpx.get(f"{world.daemon.url}/readyz", timeout=9, trust_env=False).status_code == 200
        assert deliver(world) == 202
    assert len(world.daemon.text) < 100_000

    before = peak_mb(pid)
    with ExitStack() as sockets:
        all_but_a_byte = HEAD + b"Content-Length: %d\r\n\r\n" % LARGE + bytes(LARGE - 1)
        for _ in range(20):
            connect(world, sockets, all_but_a_byte)
        assert deliver(world, 300_000) == 202
    assert peak_mb(pid) - before < 200

    resource.prlimit(pid, resource.RLIMIT_NOFILE, (160, 1024))  # room for 40 connections
    with ThreadPoolExecutor(60) as pool:
        assert set(pool.map(deliver, [world] * 60)) == {202}


def test_a_client_that_never_ends_its_headers_is_dropped(world, monkeypatch):
    monkeypatch.setattr("router.http.server._HEADER_SECONDS", 0.5)
    world.start()
    with ExitStack() as sockets:
        client = connect(world, sockets, HEAD + b"X-Padding: ")

        def is_dropped():
            try:
                client.send(b"a")
            except ConnectionError:
                return True

        assert until(is_dropped, "the connection to be closed")
