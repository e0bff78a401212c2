"""Disks that fill up, on real small file systems."""

import json
import subprocess

import httpx
import pytest

from signalbox.demo.script import calls, says
from tests.faults.chaos.injection.disks import Ballast
from tests.support.rig.containers import docker_service
from tests.support.rig.parts import missing, program
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, rule

pytestmark = [pytest.mark.slow, pytest.mark.one_process]

MB = 2**20
SMALL_FILES = "i=0; while dd if=/dev/zero of=junk$i bs=1M count=1 2>/dev/null; do i=$((i+1)); done; sleep 5"
FLOODS = (
    SMALL_FILES,
    'cd "$SCRATCH"; dd if=/dev/zero of=.hidden bs=1M',
    "mkdir many; cd many; i=0; while true >$i; do i=$((i+1)); done",
    "cat /dev/zero >>test.sh",
    "exec 3>held; rm held; cat /dev/zero >&3; sleep 5",
)


@pytest.fixture
def disk(world):
    """The daemon's data_dir, on a disk of its own."""
    (folder := world.folder / ".signalbox").mkdir()
    mount = [program("mount"), "-t", "tmpfs", "-o", "size=100m,nr_inodes=5000", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        missing("the right to mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def shell(command):
    return calls("shell", command=command)


def readiness(world):
    return httpx.get(f"{world.daemon.url}/readyz", trust_env=False).status_code


def alarms_of(world):
    return [entry["title"] for entry in world.daemon.logged("alarm.raised")]


@pytest.fixture(params=["none", "bubblewrap", "docker"])
def sandbox(request, monkeypatch):
    if request.param != "docker":
        yield {"sandbox": request.param} if request.param == "none" or program("bwrap") else None
        return
    with docker_service() as service:
        monkeypatch.setenv("DOCKER_HOST", service.host)
        yield {"sandbox": "docker", "image": service.image}


def test_a_command_that_fills_the_disk_fails_alone_and_earlier_work_stays(sandbox, disk, world):
    world.start(rules=[rule(gates=[])], worker=sandbox)
    # Another ticket's command runs throughout, and then writes.
    world.model.will(shell('touch $SCRATCH/on; until [ -e $SCRATCH/go ]; do sleep 0.1; done; echo "fine" >a; cat a'))
    world.github.open_issue("maintainer", "Innocent", "@signalbox wait")
    started = until(lambda: list(disk.glob("workspaces/T-1-*/scratch/on")))[0]
    honest = shell("dd if=/dev/zero of=$SCRATCH/build bs=1M count=10; echo notes >notes.txt")
    look = shell("cat greet.sh notes.txt; sh test.sh; wc -c <$SCRATCH/build")
    between = calls("read_file", path="greet.sh")
    world.model.will(FIX, honest, *(step for flood in FLOODS for step in (shell(flood), between)), look, says("Done."))
    world.github.open_issue("maintainer", "Greedy", "@signalbox write")

    until(lambda: world.model.results[2:], "the first flood to end", seconds=20)
    assert "killed by the disk limit" in world.model.results[2]
    until(lambda: world.github.posts(2)[-1:] == ["Done."] or "Done." in world.github.posts(2))
    results = world.model.results
    assert ["killed by the disk limit" in each for each in results[2:-1:2]] == [True] * len(FLOODS)
    assert results[-1].startswith(f'echo "Hello, $1!"\nnotes\nPASSED\n{10 * MB}\n')
    world.model.will(says("Waited."))
    started.with_name("go").touch()
    world.settle()
    assert (world.model.results[-1], readiness(world)) == ("fine\n[exit code 0]", 200)


def test_the_limits_hold_for_background_commands_sub_agents_set_up_and_checks(disk, world):
    flood = "dd if=/dev/zero of=flood bs=1M count=30"
    repos = {"acme/api": {"setup": [flood], "check": ["true"]}}
    world.start(rules=[rule(gates=[])], worker={"disk_mb": 20, "disk_files": 1500}, repos=repos)
    world.model.will_for_task("Flood", shell(flood), says("Tried."))
    steps = (
        calls("background", command="cd $SCRATCH; seq 3000 | xargs touch; sleep 60", wait=30),
        calls("delegate", tasks=[{"name": "one", "task": "Flood it."}]),
    )
    world.model.will(*steps, says("Done."))
    world.request()
    told = json.dumps(world.ticket()["audit"])
    assert "the disk limit of 1,500 files" in told and told.count("the disk limit of 20 MB") >= 2
    assert not list(disk.rglob("flood"))

    world.start(repos={"acme/api": {"setup": [], "check": [flood]}})
    world.model.otherwise = says("I cannot.")
    world.model.will(FIX, calls("propose_change", title="Fix", body="Fixed."))
    world.request()
    assert "disk.exceeded" in json.dumps(world.ticket(2)["audit"])


def test_on_a_disk_that_something_else_fills_requests_stop_and_a_restart_work(disk, world):
    world.start().model.will(PLAN, says("Answered."))
    world.request()
    with Ballast(disk) as ballast:
        assert readiness(world) == 503
        world.github.open_issue("maintainer", "Meanwhile", "@signalbox why?")
        world.github.comment("maintainer", 1, "@signalbox stop")
        until(lambda: len(world.tickets) == 2 and "is stopped" in world.github.posts(1)[-1])
        world.daemon.stop()
        world.reopen_ledger()
        ballast.top_up()
        world.start()
        ballast.top_up()
        until(lambda: alarms_of(world) == ["The disk is full"])
        assert (world.state(1)[0], world.state(2)[0], readiness(world)) == ("cancelled", "queued", 503)
    world.settle()
    assert (world.github.posts(2)[-1], readiness(world)) == ("Answered.", 200)
    until(lambda: world.daemon.logged("alarm.cleared"))
