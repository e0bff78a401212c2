"""`kill -9` at a named point somewhere in a whole ticket, then a restart: everything still happens exactly once."""

from contextlib import closing

import docker
import httpx
import pytest

from signalbox.demo.script import calls, says
from tests.pulls.steps import PROPOSE_MERGE, RESOLVE, RIVAL, head_of, parents_of
from tests.rig.containers import docker_service
from tests.rig.waiting import until
from tests.rig.world import DEPLOY, FIX, PLAN, PROPOSE, REPO, SILENCE, rule

WRITES = ["reaction", "status", "gate_request", "reply", "push", "pull_request", "merge", "tag", "dispatch"]
WRITES += ["deployment", "notice"]
COMMITS = ["store_events", "route_event", "begin_send", "record_sent", "finish_errand", "save_reply", "save_result"]
COMMITS += ["end_with_result", "end_with_reply"]
POINTS = [
    *(f"{kind}.{side}_send" for kind in WRITES for side in ("before", "after")),
    *(f"status.{side}_send:2" for side in ("before", "after")),  # an edit
    *(f"{name}.{side}_commit" for name in COMMITS for side in ("before", "after")),
]

STEPS = [
    calls("shell", command='echo kept > "$SCRATCH/mark"'),
    PLAN,
    calls("write_file", path="greet.sh", content='echo "Hello, $1!"\n'),
    PROPOSE,
    says("I opened the pull request."),
    calls("shell", command='cat "$SCRATCH/mark"'),
    DEPLOY,
]


MERGE_POINTS = [
    *(f"{kind}.{side}_send" for kind in ("ready_mark", "queue_entry", "queue_exit") for side in ("before", "after")),
    *(f"push.{side}_send:2" for side in ("before", "after")),  # the merge commit
    *(f"finish_errand.{side}_commit:4" for side in ("before", "after")),  # the trial merge
]
MERGE_STEPS = [FIX, PROPOSE, SILENCE, RESOLVE, PROPOSE_MERGE, DEPLOY]


def next_step(request, steps=STEPS):
    """Decided from the transcript alone, as a real model would: a step that was interrupted is done again."""
    done = [
        message
        for message in request["messages"]
        if (message["role"] == "tool" and not message["content"].startswith("Error:"))
        or (message["role"] == "assistant" and not message.get("tool_calls"))
    ]
    return steps[len(done)]


class Supervisor:
    """Restarts the daemon when it dies, as systemd would, and redelivers what it did not acknowledge."""

    def __init__(self, world):
        self.world = world
        self.deaths = []

    def revive(self):
        if not self.world.daemon.is_running:
            self.deaths.append(self.world.daemon.process.returncode)
            self.world.start_process()

    def settle(self):
        until(lambda: self.revive() or self.world.is_idle(), "the ticket to settle", seconds=120)

    def send(self, act, *args):
        try:
            act(*args)
        except httpx.TransportError:
            self.world.daemon.process.wait(10)
            self.revive()
            self.world.github.deliver(*self.world.github.deliveries[-1])
        self.settle()

    def say(self, text):
        self.send(self.world.github.comment, "maintainer", 1, text)


@pytest.mark.timeout(400)
@pytest.mark.parametrize("point", POINTS)
def test_a_kill_repeats_and_loses_nothing(sandboxed, point):
    world, github = sandboxed, sandboxed.github
    action = {"environment": "production"} if point.startswith("deployment") else {"workflow": "deploy.yml"}
    world.configure(
        repos={REPO: {"required_checks": [], "deploy": action}}, timing={"lease_seconds": 3, "send_seconds": 2}
    )
    world.model.otherwise = next_step
    world.start_process({"SIGNALBOX_CRASH_AT": point})
    supervisor = Supervisor(world)

    supervisor.send(github.open_issue, "maintainer", "A typo", "@signalbox fix it")
    supervisor.say(world.approval_line())
    supervisor.say(world.approval_line())
    supervisor.say("@signalbox ship it")
    supervisor.say(world.approval_line())
    if point == "dispatch.before_send":
        assert (world.state(), github.workflow_runs) == (("parked", "outcome unknown"), [])
        world.cli("resume", "T-1", "--resend")
        supervisor.settle()

    assert supervisor.deaths == [-9]
    assert [(ticket["id"], ticket["state"]) for ticket in world.tickets] == [("T-1", "done")]
    assert [post.split("\n")[0][:24] for post in github.posts() if "is parked" not in post] == [
        "### T-1: approve this pl",
        "### T-1: approve this ch",
        "I opened the pull reques",
        "### T-1: approve this de",
        "Merged #2 into `main` as",
    ]
    assert [text.split("\n")[0] for text in github.status_messages()] == ["**T-1** · done"]
    assert (len(world.branches), len(github.pulls), len(github.merges), len(github.reactions)) == (1, 1, 1, 5)
    assert world.remote.git("rev-list", "--count", world.branches[0]) == "2"
    assert len(github.workflow_runs + github.deployments) == 1
    assert world.model.results[-1] == "kept\n[exit code 0]"  # so it is the same workspace, not a restored one


@pytest.mark.timeout(400)
@pytest.mark.parametrize("point", MERGE_POINTS)
def test_a_kill_on_a_drafts_way_through_a_conflict_and_the_queue_repeats_and_loses_nothing(sandboxed, point):
    world, github, is_stopped = sandboxed, sandboxed.github, point.startswith("queue_exit")
    world.configure(
        rules=[rule(gates=[], draft=True)],
        repos={REPO: {"required_checks": [], "deploy": {"environment": "production"}}},
        timing={"lease_seconds": 3, "send_seconds": 2},
    )
    github.protect(queue=True)
    world.model.otherwise = lambda request: next_step(request, MERGE_STEPS)
    world.start_process({"SIGNALBOX_CRASH_AT": point})
    supervisor = Supervisor(world)

    supervisor.send(github.open_issue, "maintainer", "A typo", "@signalbox fix it and ship it")
    first = head_of(world)
    supervisor.send(github.push_branch, "maintainer", "main", RIVAL)
    assert (github.queue, parents_of(world, head_of(world))) == ([2], [first, world.remote.head("main")])
    if is_stopped:
        supervisor.say("@signalbox stop")
    else:
        supervisor.send(github.run_queue)
        until(lambda: world.state() == ("done", None))

    assert (supervisor.deaths, github.queue) == ([-9], [])
    mutations = ["markPullRequestReadyForReview", "enqueuePullRequest", *(["dequeuePullRequest"] if is_stopped else [])]
    assert github.mutations == mutations
    assert sum("mutation" in str(each.body) for each in github.requests) == len(mutations)
    assert [each["sha"] for each in github.deployments] == ([] if is_stopped else [world.remote.head("main")])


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
