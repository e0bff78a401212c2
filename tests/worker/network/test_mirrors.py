"""What the gateway reads for a set-up from the host's mirrors, in their usual layouts, and what it leaves closed."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urljoin

import pytest

from tests.support.fakes.registries import BEARER, TOKEN, guard
from tests.support.fakes.sites import WHEEL, dead_port
from tests.support.harnesses.proxy import get
from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.network.registries import host
from worker.network.registries.host.client import Client
from worker.network.registries.upstream import Credential, Trust, Upstream
from worker.settings import WebSettings

TARBALL = "@acme/a/-/a-1.0.0.tgz"


@pytest.fixture
def mirror(proxy, monkeypatch, tmp_path):
    def start(kind, url, *, scoped=None, is_outsiders=False, through=None, **settings):
        main = Upstream(kind, url, Credential.bearer(TOKEN), trust=Trust(), proxy=through)
        others = (replace(main, url=scoped, scope="@acme"),) if scoped else ()
        files = (Upstream(kind, "http://files.test/", trust=Trust()),) if kind == "python" else ()
        public = "http://public.test/simple/" if kind == "python" else "http://public.test/"
        monkeypatch.setattr(host, "clients", lambda: {kind: Client(main, others, public, files)})
        web = WebSettings(**settings)
        egress = Egress("T-1.1", web, Allowlist(web)).for_setup(is_outsiders=is_outsiders)
        asyncio.run(egress.open_registries(tmp_path))
        running = proxy(egress=egress)
        running.read = lambda url: running.ask(get(url, "Host: x", "Connection: close"))
        return running

    return start


@pytest.mark.parametrize(
    ("index", "link"),
    [
        ("/root/pypi/+simple/", f"../../+f/0a1/b2c/{WHEEL}"),  # devpi
        ("/artifactory/api/pypi/all/simple/", f"../../packages/packages/0a/1b/{WHEEL}"),
        ("/repository/all/simple/", f"/repository/all/packages/tinypkg/1.0/{WHEEL}"),  # Nexus
    ],
)
def test_a_python_mirror_opens_the_files_that_it_links_to_and_no_more(mirror, site, names, index, link):
    file = urljoin(f"{site.url}{index}tinypkg/", link)
    guard(site, f"{index}tinypkg/", f'<a href="{link}#sha256=0a">{WHEEL}</a>', BEARER)
    guard(site, file.removeprefix(site.url), "wheel", BEARER)
    guard(site, file.removeprefix(site.url) + ".metadata", "metadata", BEARER)
    running = mirror("python", site.url + index)
    assert running.read(file).endswith("wheel") and running.read(f"{file}.metadata").endswith("metadata")
    assert running.read(f"http://files.test/packages/as/locked/{WHEEL}").endswith("wheel")
    assert f"location: {site.url}{index}tinypkg/\r\n" in running.read("http://public.test/simple/tinypkg/")
    asked = len(site.requests)
    for path in ("/", "/api/users", f"/private/{WHEEL}", f"{index}../admin", f"{index}%2e%2e/{WHEEL}"):
        assert running.read(site.url + path).startswith("HTTP/1.1 403"), path
    assert len(site.requests) == asked and not names.asked and not running.egress.had_outage


def test_files_on_another_host_are_read_without_the_credential_unless_it_is_this_machine(mirror, site, sites, names):
    storage = sites()
    storage.serve(f"/{WHEEL}", "wheel")
    link = f"http://storage.test:{storage.port}/{WHEEL}"
    guard(site, "/simple/tinypkg/", json.dumps({"files": [{"url": link}]}), BEARER)
    names["storage.test"] = ["127.0.0.1"]
    running = mirror("python", f"{site.url}/simple/")
    assert "not on the egress allowlist" in running.read(link)
    running.read(f"{site.url}/simple/tinypkg/")
    assert "loopback or link-local" in running.read(link) and storage.connections == 0


def test_the_clients_own_proxy_leads_to_the_mirror_and_its_file_server(mirror, site, names):
    link = f"http://storage.test/{WHEEL}"
    guard(site, "http://mirror.test/simple/tinypkg/", f'<a href="{link}">', BEARER)
    site.serve(link, "wheel")
    running = mirror("python", "http://mirror.test/simple/", through=site.url)
    assert link in running.read("http://mirror.test/simple/tinypkg/") and running.read(link).endswith("wheel")
    assert "Authorization" not in site.requests[-1][1] and not names.asked
    assert running.read("http://storage.test/other").startswith("HTTP/1.1 403")


def test_an_npm_mirror_answers_for_the_hosts_in_lock_files_and_keeps_its_accounts(mirror, site, names, tmp_path):
    guard(site, "/b/-/b-1.0.0.tgz", "public", BEARER)
    guard(site, f"/ours/{TARBALL}", "scoped", BEARER)
    guard(site, "/ours/@acme%2fa", "document", BEARER)
    (tmp_path / "yarn.lock").write_text(f'b@1:\n  resolved "http://yarn.test/b/-/b-1.0.0.tgz#{"0" * 40}"\n')
    running = mirror("npm", f"{site.url}/", scoped=f"{site.url}/ours/")
    assert running.read("http://public.test/b/-/b-1.0.0.tgz").endswith("public")
    assert running.read("http://yarn.test/b/-/b-1.0.0.tgz").endswith("public")
    assert running.read(f"http://public.test/{TARBALL}").endswith("scoped")
    assert running.read(f"{site.url}/@acme%2fa").endswith("document")
    closed = (f"{site.url}/-/npm/v1/tokens", f"{site.url}/%2d/whoami", "http://public.test/-/whoami")
    for url in (*closed, "http://yarn.test/c/-/c-1.0.0.tgz"):
        assert running.read(url).startswith("HTTP/1.1 403"), url
    assert not names.asked and not any("whoami" in path or "tokens" in path for path, _, _ in site.requests)


def test_cargos_index_says_where_its_crates_are(mirror, site):
    config = {"dl": f"{site.url}/crates/{{crate}}/{{version}}", "auth-required": True}
    guard(site, "/index/config.json", json.dumps(config), BEARER)
    guard(site, "/crates/a/1.0.0", "crate", BEARER)
    running = mirror("cargo", f"{site.url}/index/")
    assert running.read(f"{site.url}/crates/a/1.0.0").startswith("HTTP/1.1 403")
    assert '"auth-required": false' in running.read("http://public.test/config.json")
    assert running.read(f"{site.url}/crates/a/1.0.0").endswith("crate")


def test_no_redirect_leads_to_another_private_server_or_path(mirror, site, unlisted):
    site.redirect("/npm/a", unlisted.url)
    site.redirect("/npm/b", "/admin")
    site.redirect(f"/npm/{TARBALL}", f"/hosted/{TARBALL}")
    guard(site, f"/hosted/{TARBALL}", "tarball", BEARER)
    running = mirror("npm", f"{site.url}/npm/")
    assert all(running.read(f"{site.url}/npm/{name}").startswith("HTTP/1.1 403") for name in "ab")
    assert running.read(f"{site.url}/npm/{TARBALL}").endswith("tarball")
    assert unlisted.connections == 0 and "/admin" not in [path for path, _, _ in site.requests]


def test_an_outsiders_setup_reads_only_what_needs_no_credential(mirror, site):
    guard(site, "/private", "secret", BEARER)
    site.serve("/open", "package")
    running = mirror("npm", f"{site.url}/", is_outsiders=True)
    assert running.read(f"{site.url}/open").endswith("package")
    assert "credential is not lent" in running.read(f"{site.url}/private")
    assert not any("Authorization" in headers for _, headers, _ in site.requests)


@pytest.mark.parametrize(("status", "is_outage"), [(404, False), (429, True), (503, True), (None, True)])
def test_an_outage_is_noted(mirror, site, status, is_outage):
    site.serve("/a", "", status=status)
    with dead_port() as held:
        url = site.url if status else f"http://127.0.0.1:{held.getsockname()[1]}"
        running = mirror("npm", f"{url}/")
        assert running.read(f"{url}/a").startswith(f"HTTP/1.1 {status or 502}")
    assert running.egress.had_outage is is_outage


def test_more_kept_connections_than_the_limit_are_all_served_over_few_to_the_mirror(mirror, site, names):
    site.serve("/a", "package")
    names["mirror.test"] = ["127.0.0.1"]
    running = mirror("npm", f"http://mirror.test:{site.port}/", connections=8)

    def read_and_keep(_):
        client, heard = running.connect(), b""
        client.sendall(get(f"http://mirror.test:{site.port}/a").encode())
        while not heard.endswith(b"package"):
            heard += (chunk := client.recv(1000))
            assert chunk
        return client

    with ThreadPoolExecutor(50) as pool:
        for client in list(pool.map(read_and_keep, range(200))):
            client.close()
    assert len(site.requests) == 200 and site.connections <= 8 and names.asked == ["mirror.test"]
