from types import SimpleNamespace

import pytest

from signalbox.demo.remote import BareRepository
from tests.support.harnesses.setup import SetupHarness
from tests.support.rig.parts import program
from worker.network.registries import host
from worker.network.registries.checkout import CheckoutRegistries
from worker.network.registries.defaults import Defaults
from worker.network.registries.host.client import Client
from worker.network.registries.lock_urls import without_mirrors
from worker.network.registries.upstream import Trust, Upstream

MIRROR, WHEEL = "https://mirror.test", f"ab/cd/{'e' * 60}/six-1.0-py3-none-any.whl"


def behind_a_mirror():
    def at(kind, url, scope=None):
        return Upstream(kind, url, scope=scope, trust=Trust())

    clients = {
        "npm": Client(at("npm", f"{MIRROR}/npm/"), (at("npm", f"{MIRROR}/own/", "@acme"),), "https://npm.test/"),
        "python": Client(
            at("python", f"{MIRROR}/py/simple/"), (), "https://py.test/simple/", (at("python", "https://files.test/"),)
        ),
    }
    return SimpleNamespace(
        defaults=Defaults(clients, (), (), CheckoutRegistries(), lends_credentials=True), registries=()
    )


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (f'"resolved": "{MIRROR}/npm/@a/b/-/b-1.0.0.tgz",', '"resolved": "https://npm.test/@a/b/-/b-1.0.0.tgz",'),
        (f'resolved "{MIRROR}/files/ms/-/ms-2.1.3.tgz#5a"', 'resolved "https://npm.test/ms/-/ms-2.1.3.tgz#5a"'),
        (f'{{ registry = "{MIRROR}/py/simple" }}', '{ registry = "https://py.test/simple" }'),
        (f'url = "{MIRROR}/py/packages/{WHEEL}"', f'url = "https://files.test/packages/{WHEEL}"'),
        (f'"{MIRROR}/own/@acme/ui/-/ui-1.0.0.tgz"',) * 2,
        (f'url = "{MIRROR}/py/+f/123/six-1.0-py3-none-any.whl"', None),
        ("ms@npm:2.1.3::__archiveUrl=https%3A%2F%2Fmirror.test%2Fms.tgz", None),
    ],
)
def test_a_rewritten_lock_file_names_no_mirror_unless_it_did_before(written, kept):
    assert without_mirrors(written.encode(), b"", behind_a_mirror()) == (kept and kept.encode())
    assert without_mirrors(written.encode(), MIRROR.encode(), behind_a_mirror()) == written.encode()


@pytest.mark.slow
def test_the_worker_is_given_only_lock_files_that_name_no_mirror(tmp_path, monkeypatch):
    program("bwrap")
    monkeypatch.setattr(host, "clients", lambda: behind_a_mirror().defaults.clients)
    BareRepository(tmp_path / "api.git", {"package.json": "{}", "yarn.lock": "", "uv.lock": ""})
    harness = SetupHarness(tmp_path, f"echo {MIRROR}/npm/a/-/a-1.tgz >yarn.lock; echo {MIRROR}/py/+f/a-1.zip >uv.lock")
    harness.run("T-1", "echo >>package.json")
    assert harness.run("T-1", "cd $SCRATCH/rewritten && grep -r .") == "yarn.lock:https://npm.test/a/-/a-1.tgz\n"
