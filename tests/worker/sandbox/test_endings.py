"""However a command ends, nothing of it is left. This holds even with no sandbox."""

import asyncio

import pytest

from tests.support.harnesses.sandbox import CHILDREN, LONG, until
from worker.sandbox import toolchain
from worker.sandbox.base import SandboxError

pytestmark = pytest.mark.parametrize("kind", ["bubblewrap", "docker", "none"])


def test_children_die_when_the_command_exits_and_do_not_hold_it_up(harness, tripwire):
    async def scenario():
        async with harness.open() as sandbox:
            result = await asyncio.wait_for(sandbox.run(f"{CHILDREN} echo done; exit 3", LONG), 30)
            assert tripwire.all_died()
            assert (result.output, result.exit_code, result.ended_by) == ("done\n", 3, None)

    asyncio.run(scenario())


def test_the_time_limit_ends_everything_and_keeps_the_output(harness, tripwire):
    async def scenario():
        async with harness.open() as sandbox:
            result = await sandbox.run(f"trap '' TERM; {CHILDREN} echo so far; sleep 300", 1.5)
            assert tripwire.all_died()
            assert (result.output, result.exit_code) == ("so far\n", None)
            assert result.ended_by == "the time limit of 1.5 seconds"
            assert (await sandbox.run("echo again", LONG)).output == "again\n"

    asyncio.run(scenario())


def test_cancellation_ends_everything_however_often_it_is_repeated(harness, tripwire):
    async def scenario():
        async with harness.open() as sandbox:
            running = asyncio.create_task(sandbox.run(f"{CHILDREN} sleep 300", LONG))
            await until(tripwire.was_set)
            assert tripwire.is_held()
            while running.cancel():  # noqa: ASYNC110
                await asyncio.sleep(0)
            assert running.cancelled() and tripwire.all_died()

    asyncio.run(scenario())


def test_cancellation_during_start_up_leaves_nothing(harness):
    async def scenario():
        async with harness.open() as sandbox:
            running = asyncio.create_task(sandbox.run("sleep 300", LONG))
            await asyncio.sleep(0)
            running.cancel()
            await asyncio.wait([running], timeout=30)
            assert running.cancelled()
        assert not await harness.engine.existing()

    asyncio.run(scenario())


def test_close_ends_a_running_command_and_refuses_the_next(harness, tripwire):
    async def scenario():
        async with harness.open() as sandbox:
            running = asyncio.create_task(sandbox.run(f"{CHILDREN} sleep 300", LONG))
            await until(tripwire.was_set)
        assert tripwire.all_died()
        assert (await running).ended_by == "the closing of its sandbox"
        with pytest.raises(SandboxError, match="closed"):
            await sandbox.run("true", LONG)

    asyncio.run(scenario())


def test_a_command_that_signals_its_own_group_leaves_nothing(harness, tripwire):
    async def scenario():
        async with harness.open() as sandbox:
            assert (await sandbox.run(f"{CHILDREN} kill 0", LONG)).exit_code == 143
            assert tripwire.all_died()

    asyncio.run(scenario())


def test_long_output_is_cut_and_endless_output_is_ended(harness):
    long, endless = harness.run("seq 100000", "yes")
    assert long.exit_code == 0 and len(long.output) < 4100
    assert long.output.startswith("1\n2\n") and long.output.endswith("\n100000\n")
    assert "584,895 bytes left out" in long.output
    assert (endless.exit_code, endless.ended_by) == (None, "the output limit of 1 MB")
    assert len(endless.output) < 4100


def test_a_command_runs_in_bash_where_there_is_one_and_the_worker_can_be_told(harness, kind, settings):
    result = harness.run('echo "${BASH_VERSION:+bash}"; ls missing &>/dev/null && echo found')
    assert result.output == ("\n" if kind == "docker" else "bash\n")  # the image has only busybox and git
    told = toolchain.known(settings, None).describe({"node": "22"})
    assert ("Shell: sh, not bash. Has: node 22, git." if kind == "docker" else "Shell: bash. Has: ") in told


def test_a_failure_between_two_progress_bars_survives_the_cut(harness):
    bar = r"printf '\r\033[32m%s%%\033[0m' $(seq 3000); echo"
    assert harness.run(rf"{bar}; printf '\033[31mFAILED\033[0m\n'; {bar}").output == "3000%\nFAILED\n3000%\n"
