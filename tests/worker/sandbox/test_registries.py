"""Set-up's way to the host's registries in each real sandbox, with no setting of Signalbox's."""

import shutil
from pathlib import Path

import pip
import pytest

from tests.support.fakes.registries import BASIC, SPELLINGS, TOKEN, guard, npm_project
from tests.support.fakes.sites import WHEEL, wheel
from tests.support.harnesses.networked_sandbox import GET, only_bubblewrap, run
from tests.support.rig.parts import program
from tests.worker.sandbox.test_egress import python_engine  # noqa: F401
from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.network.registries.settings import Registry
from worker.settings import WebSettings

# ruff: noqa: F811
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("names")]
NETWORK_VARIABLES = "env | grep -i -E '^[a-z_]*(proxy|registry|index_url)=.|authorities'"
ASK = """python3 -c '
import http.client, os, sys
method, url, by_proxy = sys.argv[1:]
server = os.environ["http_proxy"] if by_proxy == "yes" else url
connection = http.client.HTTPConnection(server.split("/")[2])
connection.request(method, url if by_proxy == "yes" else "/" + url.split("/", 3)[3])
print(connection.getresponse().status)' """


def unconfigured(*registries, listed=()):
    web = WebSettings(egress=listed)
    return Egress("T-1.1", web, Allowlist(web, (), registries))


@pytest.fixture
def mirror(host_settings, sites, names, certificate):
    """At a private address, with an authority and a credential that only the host's pip and npm settings name."""
    server = sites(certificate)
    names["index.test"] = ["127.0.0.1"]
    server.root = f"https://index.test:{server.port}"
    index = f"https://builder:{TOKEN}@index.test:{server.port}/python/simple"
    (host_settings / "pip.conf").write_text(f"[global]\nindex-url = {index}\ncert = {certificate}\n")
    token = f"//index.test:{server.port}/npm/:_authToken={TOKEN}"
    (host_settings / ".npmrc").write_text(f"registry={server.root}/npm/\ncafile={certificate}\n{token}\n")
    return server


def test_setup_only_reads_registries_and_commands_and_checks_reach_nothing(
    python_engine, spec, mirror, host_settings, site, unlisted
):
    site.serve("/a", "package")
    (host_settings / ".npmrc").write_text(f"registry={site.url}\n")
    guard(mirror, "/python/simple/tinypkg/", f'<a href="../../files/{WHEEL}">{WHEEL}</a>', BASIC, "text/html")
    guard(mirror, f"/python/files/{WHEEL}", wheel(), BASIC)
    shutil.copytree(Path(pip.__file__).parent, spec.scratch / "pip")
    egress = unconfigured()
    attempts = {
        f"GET {site.url}/a no": "200",
        f"PUT {site.url}/a no": "403",
        f"POST {site.url}/a yes": "403",
        f"GET {unlisted.url}/ yes": "403",
        f"GET http://index.test:{unlisted.port}/ yes": "403",
        f"GET {unlisted.url}/ no": "refused",
    }
    install = "python3 ~/pip install -q --disable-pip-version-check --retries 0 --target ~/lib tinypkg && ls ~/lib"
    commands = (install, "env; cat ~/.signalbox/*", *(ASK + each for each in attempts))
    for_setup = egress.for_setup()
    installed, visible, *results = run(python_engine, spec, for_setup, *commands)
    assert "tinypkg.py" in installed.output and for_setup.has_private_registries
    assert mirror.root in visible.output and not any(each in visible.output for each in SPELLINGS)
    assert [result.output.split()[-1] for result in results] == list(attempts.values())

    for closed in (egress, egress.for_checks()):
        variables, direct = run(python_engine, spec, closed, NETWORK_VARIABLES, f"{GET} {site.url}/a")
        assert variables.output == "" and "refused" in direct.output
    assert len(site.requests) == 1 and unlisted.connections == 0


@only_bubblewrap
def test_npm_installs_from_the_hosts_mirror_what_a_lock_file_has_elsewhere(python_engine, spec, mirror):
    program("npm")
    files, _, test = npm_project(mirror, mirror.root)
    for name, text in files.items():
        (spec.files / name).write_text(text.replace(f"{mirror.root}/npm", "https://elsewhere.test"))
    egress = unconfigured().for_setup()
    command = f"npm ci --fetch-retries 0 && npm install @acme/extra --fetch-retries 0 && {test}"
    (result,) = run(python_engine, spec, egress, command)
    assert result.output.endswith("OK\n") and not egress.take_news(), result.output


@only_bubblewrap
def test_checks_reach_listed_hosts_plainly_and_no_registry(engine, spec, site, mirror):
    egress = unconfigured(Registry(kind="npm", url=mirror.root), listed=[site.authority])
    variables, listed = run(engine, spec, egress.for_checks(), NETWORK_VARIABLES, f"{GET} {site.url}")
    assert "https_proxy" in variables.output and "authorities" not in variables.output
    assert listed.output == "welcome" and not (spec.scratch / ".signalbox").exists()
