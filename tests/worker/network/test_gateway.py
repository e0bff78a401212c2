"""What the proxy does in a registry's place, and where the credential does not go."""

import asyncio
import gzip
import ssl

import pytest

from tests.support.fakes.registries import BASIC, BEARER, SPELLINGS, TOKEN, guard
from tests.support.harnesses.proxy import get, rest_of
from worker.network.registries.certificates import trusted_bundle
from worker.network.registries.gateway import without_secrets
from worker.network.registries.settings import Registry

CLOSE = ("Host: x", "Connection: close")


@pytest.fixture
def gateway(proxy, site, monkeypatch):
    monkeypatch.setenv("PACKAGES", TOKEN)

    def start(*listed, **keys):
        running = proxy(*listed, registries=[Registry(kind="npm", url=f"{site.url}/npm", token_env="PACKAGES", **keys)])
        running.read = lambda path, *headers: running.ask(get(site.url + path, *CLOSE, *headers))
        return running

    return start


@pytest.mark.parametrize(("keys", "authorization"), [({}, BEARER), ({"username": "builder"}, BASIC)])
def test_the_credential_replaces_the_clients_own_headers(gateway, site, keys, authorization):
    guard(site, "/npm/a", "package", authorization)
    answer = gateway(**keys).read("/npm/a", "Authorization: Bearer mine", "Range: bytes=0-1", "X-HTTP-Method: PUT")
    assert answer.startswith("HTTP/1.1 200") and answer.endswith("package")
    assert {name.lower() for name in site.requests[0][1]} == {"host", "authorization", "accept-encoding"}


def test_head_gives_the_length_and_no_body(gateway, site):
    guard(site, "/npm/a", "package", BEARER)
    answer = gateway().ask(get(f"{site.url}/npm/a", *CLOSE).replace("GET", "HEAD"))
    assert answer.startswith("HTTP/1.1 200") and "content-length: 7" in answer and answer.endswith("\r\n\r\n")


def test_nothing_is_written_and_nothing_outside_the_url_is_read(gateway, site):
    running = gateway(site.authority)
    for method in ("PUT", "POST", "DELETE", "PATCH"):
        assert "can only be read" in running.ask(get(f"{site.url}/npm/a", *CLOSE).replace("GET", method))
    for path in ("/", "/npm-admin/a", "/npm/../a", "/npm/%2e%2e/a", "/npm/..%2fa", "/npm/%252e%252e/a", "/npm/..;/a"):
        assert running.read(path).startswith("HTTP/1.1 403 Signalbox: only what lies below"), path
    assert site.connections == 0


def test_each_request_of_a_kept_connection_is_checked(gateway, site):
    site.serve("/npm/a", "package")
    answer = gateway().ask(get(f"{site.url}/npm/a") * 2 + get(f"{site.url}/admin"))
    assert answer.count("HTTP/1.1 200") == 2 and "HTTP/1.1 403" in answer
    assert [path for path, _, _ in site.requests] == ["/npm/a"] * 2 and site.connections == 1


def test_a_redirect_elsewhere_is_followed_without_the_credential(gateway, site, sites, unlisted):
    storage = sites()
    storage.serve("/blob", "from storage")
    site.serve("/outside", "from outside")
    moves = {"a": f"{storage.url}/blob?signature=abc", "b": "/outside", "c": unlisted.url, "d": "/npm/d/", "e": "/loop"}
    for name, location in moves.items():
        site.redirect(f"/npm/{name}", location)
    site.redirect("/loop", "/loop")
    running = gateway(storage.authority, site.authority)
    answer = running.read("/npm/a")
    assert answer.endswith("from storage") and "signature" not in answer
    assert running.read("/npm/b").endswith("from outside")
    assert "Authorization" not in storage.requests[0][1] and "Authorization" not in site.requests[-1][1]
    assert running.read("/npm/c").startswith("HTTP/1.1 403") and unlisted.connections == 0
    assert f"location: {site.url}/npm/d/\r\n" in running.read("/npm/d")
    assert "redirects more than 5 times" in running.read("/npm/e")


def test_a_registry_that_echoes_the_credential_does_not_pass_it_on(gateway, site):
    echo = f"you sent {BASIC}, which is {TOKEN}"
    site.serve("/npm/plain", echo, f"text/plain; note={TOKEN}", Set_Cookie="session=1")
    site.serve("/npm/packed", gzip.compress(echo.encode()), Content_Encoding="gzip")
    site.serve("/npm/error", echo, status=500)
    site.serve("/npm/refused", echo, status=401)
    site.redirect("/npm/moved", f"/npm/a?token={TOKEN}")
    running = gateway(username="builder")
    answers = {name: running.read(f"/npm/{name}") for name in ("plain", "packed", "error", "refused", "moved")}
    assert not any(each in answer for answer in answers.values() for each in (*SPELLINGS, "session"))
    assert "you sent Basic ****" in answers["plain"] and "you sent Basic ****" in answers["packed"]
    assert answers["error"].startswith("HTTP/1.1 500") and "check PACKAGES" in answers["refused"]


@pytest.mark.parametrize("size", [1, 5, 30])
def test_a_credential_is_found_across_chunks(size):
    text = f"before {TOKEN} after".encode()

    async def scenario():
        async def chunks():
            for start in range(0, len(text), size):
                yield text[start : start + size]

        return b"".join([each async for each in without_secrets(chunks(), [TOKEN.encode()])])

    assert asyncio.run(scenario()) == b"before " + b"*" * len(TOKEN) + b" after"


def test_tls_is_answered_in_the_registrys_name_and_its_own_certificate_is_checked(proxy, registry, names):
    names["impostor.test"] = ["127.0.0.1"]
    guard(registry, "/a", "x" * 300_000, BEARER)
    hosts = [f"{name}.test:{registry.port}" for name in ("index", "impostor")]
    running = proxy(registries=[Registry(kind="npm", url=f"https://{host}", token_env="PACKAGES") for host in hosts])
    assert b"PRIVATE KEY" not in trusted_bundle()  # though the daemon's own file has one
    context = ssl.create_default_context(cadata=trusted_bundle().decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT

    def read(host):
        with running.tunnel(host) as client, context.wrap_socket(client, server_hostname=host.split(":")[0]) as tls:
            tls.sendall(get("/a", *CLOSE).encode())
            return rest_of(tls)

    assert read(hosts[0]).endswith("\r\n" + "x" * 300_000)
    assert read(hosts[1]).startswith("HTTP/1.1 502") and len(registry.requests) == 1


def test_a_presets_downloads_are_no_outsiders_text_but_a_listed_hosts_are(proxy, site, names):
    names["other.test"], marks = ["127.0.0.1"], []

    async def distrust():
        marks.append(True)

    running = proxy("npm", f"other.test:{site.port}", distrust=distrust)
    assert running.ask(get(f"http://index.test:{site.port}/")).startswith("HTTP/1.1 403")
    running.egress.allowlist.open_preset("npm", (f"http://index.test:{site.port}/npm/",))
    assert running.ask(get(f"http://index.test:{site.port}/")).endswith("welcome") and not marks
    assert running.ask(get(f"http://other.test:{site.port}/")).endswith("welcome") and marks
