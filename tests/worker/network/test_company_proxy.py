"""The daemon's own `https_proxy`. The stand-in takes every tunnel to the test's one server."""

import asyncio
import os
import select
import socket
import ssl
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from adapters.hostnames import Target
from tests.support.fakes.registries import BEARER, guard
from tests.support.harnesses.proxy import get, rest_of
from worker.network.allowlist import Allowlist, Denied
from worker.network.fetch import download
from worker.network.http import Link
from worker.network.registries.settings import Registry
from worker.settings import WebSettings


@pytest.fixture
def tunnels(registry, monkeypatch):
    asked = []

    class Tunnel(StreamRequestHandler):
        def handle(self):
            head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
            asked.append(head.split()[1])
            if "Basic dXNlcjpwQHNz" not in head:
                self.wfile.write(b"HTTP/1.1 407 Who?\r\nContent-Length: 0\r\n\r\n")
                return
            with socket.create_connection(("127.0.0.1", registry.port)) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.connection, self.connection: far}
                while chunk := (ready := select.select(list(other), [], [])[0][0]).recv(65_536):
                    other[ready].sendall(chunk)

    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("https_proxy", f"http://user:p%40ss@127.0.0.1:{server.server_address[1]}")
        monkeypatch.setenv("no_proxy", "")
        yield asked
        server.shutdown()


def test_commands_registries_and_fetch_go_through_it_by_name(proxy, tunnels, registry, names, certificate):
    guard(registry, "/a", "package", BEARER)
    running = proxy("neighbour.test", registries=[Registry(kind="go", url="https://index.test", token_env="PACKAGES")])
    names.clear()  # as on a network that resolves no public name
    context = ssl.create_default_context(cafile=certificate)
    with (
        running.tunnel("neighbour.test:443") as plain,
        context.wrap_socket(plain, server_hostname="neighbour.test") as tls,
    ):
        tls.sendall(get("/", "Host: x", "Connection: close").encode())
        assert rest_of(tls).endswith("welcome")
    assert running.ask(get("http://index.test:443/a", "Host: x", "Connection: close")).endswith("package")
    page = asyncio.run(download([Link.parse("https://neighbour.test/")], running.egress, any_public=False))
    assert page.body == b"welcome" and tunnels == ["neighbour.test:443", "index.test:443", "neighbour.test:443"]


def test_its_refusal_is_named(proxy, tunnels, monkeypatch):
    monkeypatch.setenv("https_proxy", os.environ["https_proxy"].replace("p%40ss", "wrong"))
    assert "https_proxy answered 407" in proxy("neighbour.test").ask(
        "CONNECT neighbour.test:443 HTTP/1.1\r\nHost: x\r\n\r\n"
    )


def test_it_is_no_way_round_the_address_checks(tunnels, registry, names, monkeypatch):
    names.update({"inside.test": ["10.0.0.1"], "unlisted.test": ["8.8.8.8"], "exempt.test": ["8.8.8.8"]})
    monkeypatch.setenv("no_proxy", "exempt.test")
    allowlist = Allowlist(WebSettings(egress=["inside.test", "exempt.test"]))
    with pytest.raises(Denied):
        asyncio.run(allowlist.route(Target("inside.test", 443)))
    for name in ("unlisted.test", "exempt.test"):  # only the route is worked out; nothing is contacted
        assert asyncio.run(allowlist.route(Target(name, 443), any_public=True)).proxy is None
