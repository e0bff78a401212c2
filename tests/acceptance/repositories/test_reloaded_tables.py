"""Edits to `[repos]` reach a daemon and a fleet that are running."""

import shutil

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.pulls import open_own_pull
from tests.support.fakes.registries import BEARER, TOKEN, guard
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, REPO, rule
from tickets.models.tables import PeriodicTask

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("names")]


def shell(command):
    return calls("shell", command=command)


def test_an_approved_deploy_is_the_one_that_was_shown_and_the_next_turn_has_the_new_table(sandboxed):
    shown = {"required_checks": ["test"], "merge_method": "squash", "deploy": {"environment": "staging"}}
    rules = [rule(repos=[REPO], gates=["deploy"])]
    world = sandboxed.start_process(repos={REPO: shown}, rules=rules, github={"poll_seconds": 60})
    open_own_pull(world)
    world.pass_checks()
    world.model.will(DEPLOY)
    world.say("@signalbox ship it")

    def reload(count, polled, **repos):
        world.config["repos"] = repos
        world.configure()
        until(lambda: len(world.daemon.logged("policy.reloaded")) == count)
        until(
            lambda: (
                world.ledger.query(lambda db: db.query(PeriodicTask).filter_by(name="github:acme/web").count())
                == polled
            )
        )

    world.add_repo("acme/web")
    edited = {"merge_method": "merge", "deploy": {"environment": "production"}, "setup": "echo 42 >built"}
    reload(1, True, **{REPO: edited, "acme/web": {}})
    world.approve()
    assert [each["environment"] for each in world.github.deployments] == ["staging"]
    assert world.remote.git("rev-list", "--merges", "main") == ""

    world.model.will(shell("cat built"), says("42."))
    world.request("@signalbox what is built?")
    assert world.model.results[-1].endswith("42\n[exit code 0]")
    reload(2, False, **{REPO: edited})
    assert not world.daemon.logged("config.needs_restart")


def test_a_host_takes_the_routers_tables_and_its_own_tokens(fleet, site):
    world = fleet.world
    world.configure(rules=[rule(scope="answer")])
    router, host = fleet.start_router(), fleet.start_host()
    guard(site, "/npm/answer", "42", BEARER)
    registry = {"kind": "npm", "url": f"{site.url}/npm", "token_env": "PACKAGES"}
    fetch = f"""python3 -c 'import urllib.request as r; r.urlretrieve("{site.url}/npm/answer", "built")'"""
    world.configure(repos={REPO: {"setup": fetch, "registries": [registry]}})
    (host.folder / ".signalbox" / "secrets.env").write_text(f"PACKAGES={TOKEN}\n")
    shutil.copy(world.folder / "signalbox.toml", world.folder / "router-1")
    until(lambda: router.logged("policy.reloaded"))

    world.model.will(shell("cat built"), says("Nothing."))
    world.request("@signalbox what is built?")
    assert [headers.get("Authorization") for _, headers, _ in site.requests] == [None]
    assert host.logged("registry.token_withheld")

    shutil.copy(world.folder / "signalbox.toml", host.folder)
    world.model.will(shell(f"echo {TOKEN[:5]}''{TOKEN[5:]}; cat built"), says("42."))
    world.say("@signalbox and now?")
    assert world.model.results[-1].endswith("[redacted]\n42\n[exit code 0]")
