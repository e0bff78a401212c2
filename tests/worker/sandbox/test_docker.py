"""What only the Docker sandbox has to get right: its container's life, its image, and its user."""

import asyncio
import json
import os
from contextlib import AsyncExitStack, closing

import docker
import pytest

from tests.support.harnesses.sandbox import CHILDREN, LONG, SECRET, SMALL, SandboxHarness, until
from tests.worker.sandbox.image_registry import registry
from worker.sandbox.base import SandboxError
from worker.sandbox.choose import choose_engine
from worker.sandbox.docker.api import DockerApi
from worker.sandbox.docker.container import ContainerTemplate
from worker.sandbox.docker.engine import daemons_user
from worker.sandbox.docker.scripts import supervised
from worker.sandbox.limits import Limits


@pytest.fixture
def kind():
    return "docker"


@pytest.fixture
def api(service):
    with closing(docker.APIClient(service.host)) as client:
        yield client


def container_ids(api):
    return [container["Id"] for container in api.containers(all=True)]


def test_one_container_serves_from_the_first_command_until_close(harness, api):
    async def scenario():
        async with harness.open() as sandbox:
            assert not container_ids(api)
            await sandbox.run("exit 1", LONG)
            (first,) = container_ids(api)
            await sandbox.run("true", LONG)
            assert container_ids(api) == [first]
        assert not container_ids(api)

    asyncio.run(scenario())


def test_a_dead_container_is_replaced_on_the_same_workspace(harness, api):
    async def scenario():
        async with harness.open() as sandbox:
            await sandbox.run("echo kept >file", LONG)
            for end in (api.stop, lambda container: api.remove_container(container, force=True)):
                (container,) = container_ids(api)
                end(container)
                assert (await sandbox.run("cat file", LONG)).output == "kept\n"

    asyncio.run(scenario())


def test_a_command_that_kills_its_supervisor_loses_its_container(harness, tripwire):
    async def scenario():
        async with harness.open() as sandbox:
            result = await asyncio.wait_for(sandbox.run(f"{CHILDREN} kill -9 $PPID", LONG), 30)
            assert result.exit_code == 137 and tripwire.all_died()

    asyncio.run(scenario())


def test_nothing_is_run_or_killed_among_processes_that_are_not_the_sandboxs(api, service):
    # Stands in for an engine that shares its host's processes: here too, process 1 is a stranger.
    ulimits = [{"Name": name, "Soft": 1024, "Hard": 1024} for name in ("nofile", "nproc")]  # defaults may be refused
    apart = api.create_host_config(network_mode="none", ulimits=ulimits)
    strangers = ["sh", "-c", "sleep 300 & wait"]
    container = api.create_container(service.image, strangers, host_config=apart, stop_signal="SIGKILL")
    script = supervised("echo ran", LONG, Limits(SMALL, frozenset({"memory", "pids", "cpu"})))
    try:
        api.start(container)
        attempt = api.exec_create(container, ["sh", "-c", 'echo token | "$@" >/said 2>&1', "sh", *script])
        api.exec_start(attempt)

        assert api.exec_inspect(attempt)["ExitCode"] == 125
        assert api.inspect_container(container)["State"]["Running"]
        assert b"nothing was run" in b"".join(api.get_archive(container, "/said")[0])
    finally:
        api.remove_container(container, force=True)


@pytest.mark.slow
def test_many_running_commands_do_not_starve_removal(harness):
    async def scenario():
        async with AsyncExitStack() as stack:
            sandboxes = [await stack.enter_async_context(harness.open(name=f"T-{n}.1")) for n in range(10)]
            running = [asyncio.create_task(each.run("mktemp -p ~; sleep 300", LONG)) for each in sandboxes]
            await until(lambda: len(list(harness.spec.scratch.iterdir())) == 10, 60)
            await asyncio.wait_for(harness.engine.remove(["T-0.1"]), 30)
            assert (await running[0]).exit_code == 137
            assert not any(task.done() for task in running[1:])

    asyncio.run(scenario())


def test_a_missing_image_is_pulled_and_needs_only_busybox(settings, spec, tmp_path, monkeypatch):
    # The SDK would put this proxy into the container's environment.
    (tmp_path / "config.json").write_text(json.dumps({"proxies": {"default": {"ftpProxy": SECRET}}}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with registry() as address:
        engine = asyncio.run(choose_engine(settings.model_copy(update={"image": f"{address}/present:1"}), tmp_path))
    result = SandboxHarness(engine, spec).run("env")
    asyncio.run(engine.close())
    assert "SCRATCH=/scratch" in result.output and SECRET not in result.output


def test_cancellation_does_not_wait_for_a_pull(harness, monkeypatch):
    pulling = asyncio.Event()

    async def pull_for_ever(*_):
        pulling.set()
        await asyncio.Event().wait()

    async def scenario():
        async with harness.open() as sandbox:
            running = asyncio.create_task(sandbox.run("true", LONG))
            await pulling.wait()
            running.cancel()
            await asyncio.wait([running], timeout=30)
            assert running.cancelled()

    monkeypatch.setattr(DockerApi, "fetch", pull_for_ever)
    asyncio.run(scenario())


def test_an_image_that_cannot_be_pulled_says_the_fix(settings, tmp_path):
    with registry() as address, pytest.raises(SandboxError, match=r"manifest unknown.*docker pull .*worker\.image"):
        asyncio.run(choose_engine(settings.model_copy(update={"image": f"{address}/absent:1"}), tmp_path))


def test_a_limit_that_the_engine_drops_silently_falls_back_to_an_rlimit(settings, spec, tmp_path, monkeypatch):
    asked = ContainerTemplate._resources
    monkeypatch.setattr(
        ContainerTemplate, "_resources", lambda self: asked(self) | {"mem_limit": None, "memswap_limit": None}
    )
    engine = asyncio.run(choose_engine(settings, tmp_path))
    result = SandboxHarness(engine, spec).run("ulimit -d")
    asyncio.run(engine.close())
    assert "memory 96 MB (rlimit, per process)" in engine.limits
    assert result.output == f"{96 * 1024}\n"


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ({"SecurityOptions": ["name=seccomp,profile=builtin"]}, ("1000:100", None)),
        ({"SecurityOptions": ["name=seccomp,profile=builtin", "name=rootless"]}, ("0:0", None)),
        ({"SecurityOptions": None, "Rootless": True}, ("0:0", None)),
        ({"SecurityOptions": ["name=userns"]}, ("1000:100", "host")),
    ],
)
def test_the_containers_user_is_the_daemons_on_the_host(info, expected, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    monkeypatch.setattr(os, "getgid", lambda: 100)
    assert daemons_user(info) == expected
