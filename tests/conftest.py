"""Fixtures that every test can use."""

import gc
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
import structlog

pytest.register_assert_rewrite("tests.support.rig")
pytest_plugins = [f"tests.support.fixtures.{name}" for name in ("ledger", "network", "services")]

from tests.support.rig import compiled_sql  # noqa: E402
from tests.support.rig.fleet import Fleet  # noqa: E402
from tests.support.rig.parts import program  # noqa: E402
from tests.support.rig.postgres import migrated, postgres_server  # noqa: E402
from tests.support.rig.processes import spawn  # noqa: E402
from tests.support.rig.redis import redis_server  # noqa: E402
from tests.support.rig.slack_world import SlackWorld  # noqa: E402
from tests.support.rig.world import World  # noqa: E402
from worker.network.registries import host  # noqa: E402

_ASK_CLIENTS = host.clients
# Or each daemon that is given a home folder of its own would compile the secret scanner's rules again.
os.environ.setdefault("KF_RULE_CACHE_DIR", str(Path.home() / ".cache" / "signalbox-tests"))


def pytest_addoption(parser):
    parser.addoption("--fleet", action="store_true", help="run the tests that use a world on PostgreSQL, Redis and RQ")


def pytest_configure():
    compiled_sql.share_between_engines()


def pytest_collection_finish():
    """As the daemon does for itself: each full collection would look at every module and test again."""
    gc.freeze()


def pytest_collection_modifyitems(config, items):
    if config.getoption("fleet"):
        items[:] = [item for item in items if _can_split(item)]
    items.sort(key=lambda item: item.path.name != "test_installation.py")  # or the run ends by waiting for it


def _can_split(item):
    needs = item.fixturenames
    return "world" in needs and "fleet" not in needs and not item.get_closest_marker("one_process")


@pytest.fixture(autouse=True)
def _sealed_environment(monkeypatch, tmp_path, request, sqlite_template):
    """No test sees the developer's keys or config, or reaches their Docker engine or a real package registry."""
    for name in list(os.environ):
        if name.startswith(("SIGNALBOX_", "OPENAI_", "ANTHROPIC_", "AWS_", "AZURE_", "GEMINI_", "GOOGLE_", "DOCKER_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-docker.sock")
    monkeypatch.setattr(host, "clients", dict)  # the `host_settings` fixture undoes this
    monkeypatch.setattr("adapters.clock._origin", None, raising=False)  # opening a ledger can set it
    monkeypatch.setattr(World, "migrated_ledger", sqlite_template)
    url = None
    if request.config.getoption("fleet"):
        postgres, redis = request.getfixturevalue("postgres"), request.getfixturevalue("redis")
        url = postgres.new_database(request.getfixturevalue("postgres_template"))
        monkeypatch.setattr(World, "servers", {"database_url": url, "redis_url": redis.url})
    yield
    for reserve in tmp_path.glob("*/reserve"):  # pytest keeps its folders, and each of these has 32 MB
        shutil.rmtree(reserve, ignore_errors=True)
    if url:
        postgres.drop_database(url)


@pytest.fixture
def host_settings(_sealed_environment, tmp_path, monkeypatch):
    """An empty home folder, whose package settings set-up follows. Point each client that the test runs at loopback."""
    home = tmp_path / "host"
    home.mkdir()
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_", "GO", "CARGO_", "XDG_", "NETRC")):
            monkeypatch.delenv(name)
    named = {"HOME": "", "PIP_CONFIG_FILE": "pip.conf", "UV_CONFIG_FILE": "uv.toml", "NPM_CONFIG_GLOBALCONFIG": "npmrc"}
    for name, path in named.items():
        monkeypatch.setenv(name, str(home / path))
    monkeypatch.setattr(host, "clients", _ASK_CLIENTS)
    host.forget()
    yield home
    host.forget()


@pytest.fixture(autouse=True)
def _own_logging():
    """A command that is run in this process sets the log's level, which would silence later tests."""
    before = structlog.get_config()
    yield
    structlog.configure(**before)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def world(_sealed_environment, tmp_path, monkeypatch, request):
    """Not yet started, so that a test can choose the config."""
    kind = SlackWorld if request.node.get_closest_marker("with_slack") else World
    world = kind(tmp_path, monkeypatch)
    yield world
    world.close()


@pytest.fixture
def live(world):
    return world.start()


@pytest.fixture
def sandboxed(world):
    """Not yet started, and set to use bubblewrap."""
    program("bwrap")
    world.configure(worker={"sandbox": "bubblewrap"})
    return world


@pytest.fixture
def installed(world):
    """Daemons and hosts are not forks. For a test of what a start imports, or of a process's environment or memory."""
    world.launch, world.migrated_ledger = spawn, None


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_template(postgres):
    return migrated(postgres.new_database())


@pytest.fixture
def redis():
    with redis_server() as server:
        yield server


@pytest.fixture
def fleet(world, postgres, postgres_template, redis):
    """No router or host is started yet."""
    fleet = Fleet(world, postgres, redis, postgres_template)
    try:
        yield fleet
    finally:
        postgres.start()  # for the next test, if this one stopped it
        fleet.close()
