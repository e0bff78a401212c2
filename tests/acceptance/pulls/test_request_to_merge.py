"""Mention, plan, change, pull request, review, revision, deploy and merge, through `signalbox serve`."""

import json

import pytest

from signalbox.demo.script import calls, says
from tests.support.rig.containers import docker_service
from tests.support.rig.postgres import postgres_server
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, REPO

RUN_TESTS = calls("shell", command="sh test.sh")


def go_all_the_way(world, sandbox, **settings):
    github, model = world.github, world.model
    repos = {REPO: {"required_checks": ["test"], "deploy": {"workflow": "deploy.yml"}}}
    world.start_process(repos=repos, **settings)
    start = world.remote.head("main")

    model.will(RUN_TESTS, PLAN)
    world.request()
    assert model.results == ["FAILED\n[exit code 1]"]
    assert "> Fix the spelling in greet.sh." in github.posts(1)[-1]

    model.will(FIX, RUN_TESTS, PROPOSE)
    world.approve()
    assert model.results[-1] == "PASSED\n[exit code 0]"
    assert world.branches == []

    model.will(says("I opened #2."))
    world.approve()
    assert world.state() == ("waiting", "review")

    revise = calls("shell", command="echo '# Greets its argument.' >> greet.sh && sh test.sh")
    model.will(revise, calls("propose_change", title="Fix and describe the greeting", body="As reviewed."))
    [comment] = github.review("reviewer", 2, inline=["Please add a comment."])
    world.settle()
    assert "Please add a comment." in model.inputs[-1]
    assert "Shell: " in model.said_to("system", 0)[0] and "As of now" not in str(model.inputs)

    model.will(says("Added."))
    world.approve("reviewer", 2)
    assert github.inline_comments[-1]["in_reply_to_id"] == comment["id"]
    assert github.pull(2)["title"] == "Fix and describe the greeting"
    assert world.remote.git("rev-list", "--count", f"main..{world.branches[0]}") == "2"

    model.will(DEPLOY)
    github.review("reviewer", 2, state="approved")
    until(lambda: world.state() == ("waiting", "checks"))
    world.pass_checks()
    until(lambda: world.gates()["deploy"] == "pending")
    world.settle()
    assert world.remote.head("main") == start

    world.approve("maintainer", 2)
    merged = world.remote.head("main")
    assert world.remote.git("show", "main:greet.sh") == 'echo "Hello, $1!"\n# Greets its argument.'
    assert [run["head_sha"] for run in github.workflow_runs] == [merged]
    assert github.posts(2)[-1] == f"Merged #2 into `main` as {merged[:12]}, and started `deploy.yml` on that commit."
    assert [text.split("\n")[0] for text in github.status_messages()] == [
        "**T-1** · done: merged #2 and started its deploy"
    ]

    shown = json.loads(world.cli("show", "T-1", "--json").stdout)
    assert (shown["state"], shown["usage"]["calls"]) == ("done", model.calls_made + len(model.asides["learn"]))
    approvals = [
        (each["actor"], each["details"]["gate"]) for each in shown["audit"] if each["action"] == "gate.approved"
    ]
    assert approvals == [
        ("maintainer", "plan"),
        ("maintainer", "change"),
        ("reviewer", "change"),
        ("maintainer", "deploy"),
    ]
    assert world.daemon.logged("sandbox.ready")[0]["kind"] == sandbox
    assert world.daemon.stop() == 0


@pytest.mark.usefixtures("installed")
def test_on_sqlite_and_bubblewrap(sandboxed):
    go_all_the_way(sandboxed, "bubblewrap")


@pytest.mark.slow
@pytest.mark.usefixtures("installed")
def test_on_postgresql_and_docker(world, monkeypatch):
    with postgres_server() as postgres, docker_service() as engine:
        monkeypatch.setenv("DOCKER_HOST", engine.host)
        worker = {"sandbox": "auto", "image": engine.image}
        go_all_the_way(world, "docker", database_url=postgres.new_database(), worker=worker)
