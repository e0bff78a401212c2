"""What a worker's deaths count towards, and what they leave behind."""

from contextlib import closing

import docker
import pytest

from signalbox.demo.script import calls, says
from tests.support.rig.containers import docker_service
from tests.support.rig.waiting import until

pytestmark = pytest.mark.slow


@pytest.mark.timeout(400)
def test_a_ticket_that_kills_its_worker_on_every_resume_is_parked(sandboxed):
    world = sandboxed
    world.configure(timing={"lease_seconds": 3})
    world.model.otherwise = calls("shell", command="true")
    poisoned = {"SIGNALBOX_CRASH_AT": "shell.after_run"}
    world.start_process(poisoned).github.open_issue("maintainer", "A job", "@signalbox do it")
    for _ in range(9):
        assert world.daemon.process.wait(60) == -9
        world.start_process(poisoned)
    until(lambda: world.state() == ("parked", "stuck"))
    assert world.model.calls_made == 9


def test_a_dead_daemons_container_is_removed_before_the_ticket_goes_on(world, monkeypatch):
    with docker_service() as engine, closing(docker.DockerClient(engine.host)) as client:
        monkeypatch.setenv("DOCKER_HOST", engine.host)
        world.start_process(worker={"sandbox": "docker", "image": engine.image}, timing={"lease_seconds": 3})
        resumed = world.model.pause()
        world.model.will(calls("shell", command='touch "$SCRATCH/started"; sleep 500'), resumed, says("Back."))
        world.github.open_issue("maintainer", "A job", "@signalbox do it")
        until(lambda: list(world.folder.glob(".signalbox/workspaces/*/scratch/started")))
        world.daemon.kill()
        assert len(client.containers.list()) == 1
        world.start_process()
        resumed.wait_until_reached()
        assert client.containers.list(all=True) == []
        resumed.release()
        world.settle()
        world.daemon.stop()
