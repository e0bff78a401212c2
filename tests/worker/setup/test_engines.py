"""A laptop's container engine: finding its socket, a repository's own image, and egress from a virtual machine."""

import asyncio
import hashlib
import os
import socket
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import docker
import pytest

from signalbox.demo.remote import BareRepository
from tests.support.fakes.registries import BEARER, TOKEN, guard
from tests.support.harnesses.networked_sandbox import GET, egress_to, run
from tests.support.harnesses.sandbox import workspace
from tests.support.harnesses.setup import SetupHarness
from tests.support.rig.containers import docker_service, image_layer
from worker.network.registries.settings import Registry
from worker.sandbox.base import SandboxError
from worker.sandbox.choose import choose_engine
from worker.sandbox.docker import api
from worker.sandbox.docker import engine as docker_engine
from worker.settings import WorkerSettings

BARE = "localhost/signalbox-bare"


@pytest.fixture(scope="module")
def service():
    with docker_service(with_python=True) as started:
        api = docker.APIClient(started.host, timeout=120)
        api.import_image_from_data(image_layer(), BARE, changes=["ENV PATH=/bin"])
        assert api.inspect_image(BARE)  # or the engine would go looking for it
        api.close()
        yield started


@pytest.fixture
def home(monkeypatch):
    """Where no engine of the developer's can be found. Short, for the sake of socket paths."""
    with TemporaryDirectory(dir="/tmp") as folder:
        for name in ("HOME", "XDG_RUNTIME_DIR"):
            monkeypatch.setenv(name, folder)
        monkeypatch.delenv("COLIMA_HOME", raising=False)
        monkeypatch.setattr(api, "gettempdir", lambda: folder)
        monkeypatch.setattr(api, "SYSTEM_WIDE", ())
        monkeypatch.setattr("docker.utils.utils.DEFAULT_UNIX_SOCKET", f"http+unix://{folder}/default.sock")
        monkeypatch.setattr("docker.context.api.ContextAPI.kwargs_from_context", lambda **_: {})
        yield Path(folder)


def leave_socket(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with socket.socket(socket.AF_UNIX) as stopped:
        stopped.bind(str(path))
    return path


def test_the_usual_sockets_are_found_if_they_exist(home):
    assert list(api.usual_sockets()) == []
    paths = (
        ".docker/run/docker.sock",
        ".orbstack/run/docker.sock",
        ".colima/default/docker.sock",
        "podman/podman.sock",
    )
    made = [leave_socket(home / path) for path in (*paths, "podman/podman-machine-default-api.sock")]
    (home / "docker.sock").touch()
    assert list(api.usual_sockets()) == made


@pytest.mark.slow
def test_auto_takes_the_socket_that_answers_unless_one_is_named(service, home, monkeypatch, tmp_path):
    leave_socket(home / ".docker/run/docker.sock")
    (home / ".colima/default").mkdir(parents=True)
    (home / ".colima/default/docker.sock").symlink_to(service.host.removeprefix("unix://"))
    with pytest.raises(SandboxError, match="no-docker"):
        asyncio.run(choose_engine(WorkerSettings(sandbox="docker", image=BARE), tmp_path))
    monkeypatch.delenv("DOCKER_HOST")
    engine = asyncio.run(choose_engine(WorkerSettings(image=BARE), tmp_path))
    asyncio.run(engine.close())
    assert engine.name == "docker"


@pytest.mark.slow
def test_setup_and_commands_run_in_the_repositorys_image(service, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", service.host)
    BareRepository(tmp_path / "api.git", {"source": ""})
    worker = WorkerSettings(sandbox="docker", image=BARE)
    harness = SetupHarness(tmp_path, "python3 -c 'print(6)' >built", worker=worker, image=service.image)
    assert harness.run("T-1", 'python3 -c "print($(cat built) * 7)"') == "42\n"
    asyncio.run(asyncio.run(harness.engine()).close())


@pytest.fixture
def far_engine(service, monkeypatch, tmp_path):
    """Taken for one in a virtual machine, so that no socket is mounted."""
    monkeypatch.setenv("DOCKER_HOST", service.host)
    monkeypatch.setattr(docker_engine, "is_in_a_virtual_machine", lambda _: True)
    with ExitStack() as stack:

        def start(image):
            engine = asyncio.run(choose_engine(WorkerSettings(sandbox="docker", image=image), tmp_path))
            stack.callback(lambda: asyncio.run(engine.close()))
            return engine

        yield start


@pytest.mark.slow
def test_egress_crosses_the_engines_own_stream(far_engine, service, tmp_path, site, sites, unlisted, monkeypatch):
    monkeypatch.setenv("PACKAGES", TOKEN)
    private, content, egress = sites(), os.urandom(5_000_000), egress_to(site.authority)
    egress.allowlist.registries = [Registry(kind="go", url=private.url, token_env="PACKAGES")]
    guard(private, "/big", content, BEARER)
    # One reader takes nothing, and must not hold up the others.
    get = f"{GET} $GOPROXY/big"
    many = f'({get} | sleep 300) & for n in 1 2 3 4; do {get} | sha256sum & all="$all $!"; done; wait $all'
    commands = (f"{GET} -Y off {site.url}", f"{GET} {unlisted.url}", many)
    listed, refused, large = run(far_engine(service.image), workspace(tmp_path / "w"), egress, *commands)
    assert listed.output == "welcome" and "403" in refused.output and unlisted.connections == 0
    assert large.output.count(hashlib.sha256(content).hexdigest()) == 4


@pytest.mark.slow
def test_without_python_it_is_refused_with_the_fix(far_engine, tmp_path, site):
    egress = egress_to(site.authority)
    (result,) = run(far_engine(BARE), workspace(tmp_path / "w"), egress, "echo still runs")
    assert result.output == "still runs\n" and "needs python3 in worker.image" in str(egress.take_news())


def test_an_engine_under_another_kernel_is_in_a_virtual_machine():
    own = {"KernelVersion": os.uname().release, "OperatingSystem": "debian"}
    cases = (own, own | {"KernelVersion": "6.10.14-linuxkit"}, own | {"OperatingSystem": "Docker Desktop"})
    assert [docker_engine.is_in_a_virtual_machine(each) for each in cases] == [False, True, True]
