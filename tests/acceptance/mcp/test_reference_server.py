"""npm's `server-everything`, through the whole daemon."""

import asyncio

import pytest

from adapters.mcp.connection import Connection
from adapters.mcp.settings import McpServer
from signalbox.demo.script import calls, says
from tests.support.fakes.mcp_servers import Everything, running_in
from tests.support.fakes.model import images_in
from tests.support.rig.leases import expire_leases
from tests.support.rig.parts import program
from tests.support.rig.waiting import until
from tests.support.rig.world import rule
from tickets.admin import operator

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandboxed"), pytest.mark.with_slack]

READ_ONLY = ["get-sum", "get-tiny-image", "get-resource-reference", "get-structured-content"]
ALLOWED = [f"demo.{tool}" for tool in (*READ_ONLY, "echo", "trigger-long-running-operation")]
ECHO = calls("demo__echo", message="once")


def equip(world, table):
    world.configure(
        mcp={"demo": table | {"read_only": READ_ONLY, "private": False}},
        rules=[rule(scope="answer", mcp=ALLOWED)],
        timing={"lease_seconds": 4, "send_seconds": 2},
    )
    return world


@pytest.fixture(params=["stdio", "http"])
def table(request, tapped, tmp_path):
    if request.param == "stdio":
        yield tapped.table
    else:
        server = Everything(tmp_path)
        yield {"url": server.url}
        server.stop()


def test_it_is_read_freely_and_written_to_after_approval(table, world):
    equip(world, table).start().model.will(
        calls("demo__get-sum", a=2, b=40),
        calls("demo__get-sum", a="two"),
        calls("demo__get-tiny-image"),
        calls("demo__get-resource-reference", resourceType="Blob"),
        calls("demo__get-structured-content", location="Chicago"),
        ECHO,
        says("Done."),
    )
    world.request()
    assert world.state() == ("waiting", "gate")
    world.approve()
    total, mistake, image, blob, structured, _ = world.model.results
    assert "is 42" in total and mistake.startswith("Error:") and "$SCRATCH/mcp/" in blob and "humidity" in structured
    saved = next(world.workspace.rglob("mcp/*.png"))
    assert saved.read_bytes().startswith(b"\x89PNG") and f"$SCRATCH/mcp/{saved.name}" in image
    assert [len(images_in(each)) for each in world.model.requests[2:4]] == [0, 1]
    assert "Echo: once" in world.model.inputs[-1] and world.state() == ("done", None)
    assert world.model.requests[0]["tools"] == world.model.requests[-1]["tools"]


def test_a_process_gets_only_its_own_variables_and_ends_with_the_turn(world, tapped):
    equip(world, tapped.table | {"env": {"API_KEY": "DEMO_KEY"}})
    (world.folder / ".signalbox").mkdir()
    (world.folder / ".signalbox" / "secrets.env").write_text("DEMO_KEY=demo-key-0123456789\n")
    world.start_process().model.will(calls("demo__get-sum", a=1, b=1), calls("demo__get-sum", a=1, b=2), says("3."))
    world.request()
    usual = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "PWD", "LC_CTYPE", "SHLVL", "_"}
    assert {name: tapped.environment[name] for name in tapped.environment.keys() - usual} == {
        "API_KEY": "demo-key-0123456789"
    }
    assert (tapped.starts, tapped.calls) == (1, 2)
    until(lambda: not tapped.survivors, "the server to end", seconds=10)


def test_a_busy_process_dies_with_the_daemon_and_its_call_is_not_repeated(world, tapped):
    equip(world, tapped.table).start_process().model.will(calls("demo__trigger-long-running-operation", duration=100))
    world.request()
    world.ledger.commit(operator.approve_gate, 1, None)
    until(lambda: tapped.calls)
    assert tapped.survivors
    world.daemon.kill()
    until(lambda: not tapped.survivors, "the server to die", seconds=10)
    expire_leases(world)
    world.start().settle()
    assert (world.state(), tapped.calls) == (("parked", "outcome unknown"), 1)


def test_a_stop_during_the_close_still_ends_a_process_that_lingers(tmp_path):
    command = ["sh", "-c", '"$0" stdio; touch closing; sleep 60', program("mcp-server-everything")]

    async def stop_while_closing():
        connection = Connection(McpServer(command=command, cwd=str(tmp_path)))
        await connection.start()
        closing = asyncio.create_task(connection.close())
        await asyncio.to_thread(until, lambda: closing.done() or (tmp_path / "closing").exists())
        closing.cancel()
        await asyncio.wait([closing])

    asyncio.run(stop_while_closing())
    until(lambda: not running_in(tmp_path), "the server to end", seconds=10)


@pytest.mark.parametrize(
    ("point", "made", "state"),
    [
        ("begin_send.before_commit", 1, "done"),
        ("tool_call.before_send", 0, "parked"),
        ("record_sent.before_commit", 1, "parked"),
        ("record_sent.after_commit", 1, "done"),
    ],
)
def test_a_crash_around_the_send_never_makes_the_call_twice(world, tapped, point, made, state):
    equip(world, tapped.table).start().model.will(ECHO, says("Done."))
    world.request()
    world.start_process({"SIGNALBOX_CRASH_AT": point}).ledger.commit(operator.approve_gate, 1, None)
    until(lambda: not world.daemon.is_running, "the crash")
    expire_leases(world)
    world.start().settle()
    assert (tapped.calls, world.state()[0]) == (made, state)
    if state == "parked":
        assert world.cli("resume", "T-1", "--assume-sent" if made else "--resend").returncode == 0
        world.settle()
    assert (tapped.calls, world.state()[0], world.github.posts()[-1]) == (1, "done", "Done.")
