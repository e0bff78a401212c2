"""Commands that run on, beside the foreground, in each real sandbox."""

import asyncio
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from ctypes import CDLL
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from PIL import Image

from tests.support.fakes.sites import Site
from tests.support.harnesses.networked_sandbox import GET, egress_to, grouped, only_bubblewrap
from tests.support.harnesses.sandbox import CHILDREN, LONG, NOBODY, kill_a_daemon, until, workspace
from tests.support.rig.parts import program
from worker.sandbox.bubblewrap import engine
from worker.sandbox.bubblewrap.cgroups import Cgroup
from worker.sandbox.choose import choose_engine
from worker.settings import WorkerSettings

SERVER = "echo served >~/index.html; busybox httpd -p 127.0.0.1:8000 -h ~ && echo up && sleep 300"
VISIT = f"{GET} -Y off http://127.0.0.1:8000/"
DOCKER = pytest.param("docker", marks=pytest.mark.slow)
_PR_SET_DUMPABLE = 4


async def serving(group):
    server = await group.start("server", SERVER, LONG)
    assert await server.has_printed(30) and server.take_output() == "up\n", server.failure
    return server


@pytest.mark.parametrize("kind", ["bubblewrap", DOCKER])
def test_the_foreground_reaches_a_background_server_and_another_run_does_not(engine, spec, harness):
    async def scenario():
        async with grouped(engine, spec, egress_to()) as group:
            await group.run("true", LONG)
            server = await serving(group)
            assert (await group.run(VISIT, LONG)).output == "served\n"
            assert (await group.run("sleep 300", 0.2)).ended_by
            assert (await group.run(f"{VISIT}; tail -n +2 /proc/net/route", LONG)).output == "served\n"
            async with harness.open(name="T-2.1") as other:
                assert "refused" in (await other.run(VISIT, LONG)).output
            await server.stop()
            assert "refused" in (await group.run(VISIT, LONG)).output

    asyncio.run(scenario())


@pytest.mark.parametrize("kind", ["bubblewrap", DOCKER, "none"])
def test_output_is_read_once_and_closing_kills_everything(engine, spec, tripwire):
    os.mkfifo(spec.scratch / "go")

    async def scenario():
        async with grouped(engine, spec, egress_to()) as group:
            await group.start("lasting", f"{CHILDREN} sleep 300", LONG)
            brief = await group.start("brief", r"printf 'caf\303'; read x <~/go; printf '\251'; exit 3", LONG)
            assert await brief.has_printed(30) and brief.take_output() == "caf"
            await group.run("echo >~/go", LONG)
            await brief.wait(30)
            assert (brief.take_output(), brief.take_output(), brief.result.exit_code) == ("é", "", 3)
            await until(tripwire.was_set)
            assert tripwire.is_held()
        assert tripwire.all_died()

    asyncio.run(scenario())


@only_bubblewrap
def test_the_limits_and_a_read_only_checkout_hold_in_the_background(engine, spec):
    async def scenario():
        async with grouped(engine, replace(spec, writable=False), egress_to()) as group:
            commands = [("touch new", LONG), ("yes", LONG), ("sleep 300", 0.1)]
            started = [await group.start(str(n), *command) for n, command in enumerate(commands)]
            await asyncio.gather(*(each.wait(30) for each in started))
            return started

    writing, loud, slow = asyncio.run(scenario())
    assert "Read-only file system" in writing.take_output()
    assert "output limit" in loud.result.ended_by and "time limit" in slow.result.ended_by


@pytest.mark.slow
def test_they_die_with_the_daemon_and_what_is_left_can_be_removed(engine, settings, data_dir, spec, tripwire):
    kill_a_daemon(settings, data_dir, spec, tripwire, "3600", "background")
    try:
        asyncio.run(until(tripwire.all_died))
    finally:
        asyncio.run(engine.remove(asyncio.run(engine.existing())))
    assert not asyncio.run(engine.existing())


@only_bubblewrap
def test_an_ordinary_user_has_both_a_shared_loopback_and_egress(settings, monkeypatch):
    monkeypatch.setattr(engine, "usable_cgroup", lambda _: Cgroup({}))
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(_as_an_ordinary_user, settings).result() == "served\nwelcome"


def _as_an_ordinary_user(settings):
    site = Site()
    egress = egress_to(site.authority)
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
        CDLL(None).prctl(_PR_SET_DUMPABLE, 1, 0, 0, 0)  # as in a process that was started as this user

    async def scenario(folder):
        async with grouped(await choose_engine(settings, folder), workspace(folder), egress) as group:
            await serving(group)
            return (await group.run(f"{VISIT}; {GET} {site.url}", LONG)).output

    with TemporaryDirectory(dir="/tmp") as folder:
        return asyncio.run(scenario(Path(folder)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bubblewrap"])
def test_a_browser_photographs_a_background_server_with_its_text(settings, data_dir, spec):
    program("chromium")
    shoot = "chromium --headless --screenshot=$SCRATCH/page.png http://localhost:8000/"

    async def scenario():
        usual = await choose_engine(WorkerSettings(sandbox=settings.sandbox), data_dir)
        async with grouped(usual, spec, egress_to()) as group:
            await serving(group)
            assert (await group.run(shoot, LONG)).exit_code == 0

    asyncio.run(scenario())
    with Image.open(spec.scratch / "page.png") as page:
        assert page.convert("L").crop((0, 0, 100, 40)).getextrema()[0] < 128 < page.convert("L").getpixel((200, 200))
