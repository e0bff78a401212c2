"""Cheap ways to a late state, for tests that are not about the gates before it. Each starts the world."""

from signalbox.demo.script import says
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, REPO, rule


def start_at_change_gate(world, **settings):
    world.start(**{"rules": [rule(gates=["change", "deploy"])]} | settings).model.will(FIX, PROPOSE)
    world.request()
    return world


def start_at_pull_request(world, **settings):
    world.start(**{"rules": [rule(gates=["deploy"])]} | settings).model.will(FIX, PROPOSE, says("I opened #2."))
    world.request()
    return world


def start_at_deploy_gate(world, repo=None, **settings):
    """With no checks to wait for, the first turn gets there. `repo` adds to the repository's table."""
    world.start(rules=[rule(gates=["deploy"])], repos={REPO: {"required_checks": []} | (repo or {})}, **settings)
    world.model.will(FIX, PROPOSE, DEPLOY)
    world.request()
    assert world.gates()["deploy"] == "pending"
    return world
