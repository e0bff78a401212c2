"""What a daemon leaves when it is killed, and who may remove it."""

import asyncio

import pytest

from tests.support.harnesses.sandbox import CHILDREN, LONG, SandboxHarness, kill_a_daemon, until, workspace
from tests.support.rig.parts import missing
from worker.sandbox.choose import choose_engine

pytestmark = pytest.mark.slow


@pytest.fixture
def kill_daemon(engine, settings, data_dir, spec, tripwire):
    yield lambda seconds: kill_a_daemon(settings, data_dir, spec, tripwire, str(seconds))
    asyncio.run(engine.remove(["T-9.1"]))


def require_traces(engine):
    if engine.name == "bubblewrap" and "(cgroup)" not in engine.limits:
        missing("a writable cgroup")


@pytest.mark.parametrize("kind", ["bubblewrap", "none"])
def test_commands_die_with_the_daemon(kill_daemon, tripwire):
    kill_daemon(LONG)
    asyncio.run(until(tripwire.all_died))


@pytest.mark.parametrize("kind", ["docker"])
def test_a_container_keeps_the_time_limit_without_the_daemon(kill_daemon, tripwire):
    kill_daemon(2)
    assert tripwire.is_held()
    asyncio.run(until(tripwire.all_died))


def test_leftovers_are_found_and_removed(engine, kill_daemon, tripwire):
    require_traces(engine)
    kill_daemon(LONG)
    assert set(asyncio.run(engine.existing())) == {"T-9.1"}
    asyncio.run(engine.remove(["T-9.1", "T-404.1"]))
    assert tripwire.all_died()
    assert not asyncio.run(engine.existing())


def test_removal_spares_other_names_and_other_installations(harness, settings, tripwire, tmp_path):
    require_traces(harness.engine)

    async def scenario():
        neighbour = await choose_engine(settings, tmp_path)
        async with harness.open() as ours, SandboxHarness(neighbour, workspace(tmp_path)).open() as theirs:
            running = asyncio.create_task(ours.run(f"{CHILDREN} sleep 300", LONG))
            await until(tripwire.was_set)
            assert not await neighbour.existing()
            await theirs.run("true", LONG)
            await neighbour.remove([harness.spec.name])
            await harness.engine.remove(["T-1.10", "T-1"])
            assert not await neighbour.existing()
            assert tripwire.is_held()
            await harness.engine.remove([harness.spec.name])
            assert tripwire.all_died()
            assert (await running).exit_code == 137
        await neighbour.close()

    asyncio.run(scenario())
