"""A running proxy, and plain requests to it."""

import asyncio
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.network.proxy import Proxy
from worker.settings import WebSettings

MB = 1024 * 1024


class Running:
    def __init__(self, folder, egress):
        self.folder, self.egress = folder, egress

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(30)
        client.connect("proxy.sock")
        return client

    def ask(self, text):
        with self.connect() as client:
            with suppress(ConnectionError):
                client.sendall(text.encode())
            return rest_of(client)

    @contextmanager
    def tunnel(self, authority):
        with self.connect() as client:
            client.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())
            assert client.recv(1000).startswith(b"HTTP/1.1 200")
            yield client


def rest_of(client):
    heard = b""
    with suppress(ConnectionError):  # newer OpenSSL answers a bare close with an alert, which finds no reader
        while chunk := client.recv(MB):
            heard += chunk
    return heard.decode()


def get(url, *headers):
    return "\r\n".join([f"GET {url} HTTP/1.1", *(headers or ["Host: x"]), "", ""])


@pytest.fixture
def proxy(tmp_path, monkeypatch, names):
    """Listens at a path that is too long for a socket's address, as a workspace's can be."""
    names["index.test"] = ["127.0.0.1"]
    folder = tmp_path / ("long" * 30)
    folder.mkdir()
    monkeypatch.chdir(folder)
    ready, done, threads = threading.Event(), threading.Event(), []

    async def serve(egress, only):
        async with Proxy(egress).listening(folder / "proxy.sock", only):
            ready.set()
            await asyncio.to_thread(done.wait)

    def start(*entries, only=None, registries=(), distrust=None, egress=None, **settings):
        web = WebSettings(egress=entries, **{"internal_networks": ["127.0.0.1"], **settings})
        egress = egress or Egress("T-1.1", web, Allowlist(web, (), registries), distrust)
        threads.append(threading.Thread(target=asyncio.run, args=(serve(egress, only),)))
        threads[0].start()
        assert ready.wait(30)
        return Running(folder, egress)

    yield start
    done.set()
    threads[0].join()
