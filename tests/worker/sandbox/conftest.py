"""Real engines. Each is started once for each test process, with small limits."""

import asyncio
import os

import pytest

from tests.support.harnesses.sandbox import SECRET, SMALL, SandboxHarness, Tripwire, workspace
from tests.support.rig.containers import docker_service
from tests.support.rig.parts import program
from worker.sandbox import toolchain
from worker.sandbox.choose import choose_engine


@pytest.fixture(scope="session")
def service():
    planted = {"PLANTED": SECRET, "https_proxy": f"http://user:{SECRET}@127.0.0.1:1"}
    with docker_service(programs=["git"], env=planted) as started:
        yield started


@pytest.fixture(params=["bubblewrap", "docker"])
def kind(request):
    return request.param


@pytest.fixture
def settings(kind, request, monkeypatch):
    monkeypatch.setenv("PLANTED", SECRET)
    changes = {"sandbox": kind}
    if kind == "docker":
        service = request.getfixturevalue("service")
        monkeypatch.setenv("DOCKER_HOST", service.host)
        changes["image"] = service.image
    elif kind == "bubblewrap":
        program("bwrap")
        program("busybox")
    return SMALL.model_copy(update=changes)


@pytest.fixture(scope="session")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="session")
def started_engines():
    engines = {}
    yield engines
    for engine, _ in engines.values():
        asyncio.run(engine.close())


@pytest.fixture
def engine(settings, data_dir, started_engines):
    if settings.sandbox not in started_engines:
        started_engines[settings.sandbox] = asyncio.run(choose_engine(settings, data_dir)), dict(toolchain.of_images)
    started, learned = started_engines[settings.sandbox]
    toolchain.of_images.update(learned)  # another test's engine may have had another image of the same name
    return started


@pytest.fixture
def spec(data_dir):
    return workspace(data_dir / "workspaces" / os.urandom(4).hex())


@pytest.fixture
def harness(engine, spec):
    return SandboxHarness(engine, spec)


@pytest.fixture
def tripwire(spec):
    wire = Tripwire(spec.scratch)
    yield wire
    wire.close()
