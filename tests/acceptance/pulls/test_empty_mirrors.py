"""Every job, RPC call and send finds an empty mirror, as it may when routers are many or new."""

from itertools import count

import pytest

from router.git.mirror import Mirrors
from tests.support.builders.pulls import PROPOSE_MERGE, RESOLVE, RIVAL, head_of, parents_of
from tests.support.builders.reviews import DIFF, EDITED, REVIEWING, open_pull, review
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, REPO, SILENCE, rule

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _always_empty(monkeypatch, tmp_path):
    of, numbers = Mirrors.of, count()

    def in_a_new_folder(mirrors, repo):
        return of(Mirrors(tmp_path / f"mirrors-{next(numbers)}", mirrors._remote_of), repo)

    monkeypatch.setattr(Mirrors, "of", in_a_new_folder)


def approve_push(world, number=1):
    """Returns the commit that was put forward."""
    commit = world.ticket()["pending"]["commit"]
    world.model.will(SILENCE)
    world.approve(number=number)
    return commit


def rewrite_main(world):
    """Leaves no branch that leads to its old commit."""
    world.remote.git("update-ref", "refs/heads/main", world.remote.git("commit-tree", "-m", "Anew", "main^{tree}"))


def test_a_change_is_pushed_merged_with_its_base_and_deployed(world):
    repo = {"required_checks": [], "deploy": {"workflow": "deploy.yml"}}
    world.model.will(FIX, PROPOSE)
    world.start(rules=[rule(gates=["change"])], repos={REPO: repo}).request()
    first = approve_push(world)

    world.model.will(RESOLVE, PROPOSE_MERGE)
    main = world.github.push_branch("maintainer", "main", RIVAL)
    world.settle()
    assert approve_push(world) == head_of(world) and parents_of(world, head_of(world)) == [first, main]

    world.model.will(DEPLOY)
    world.say("@signalbox ship it")
    assert (world.state(), len(world.github.workflow_runs)) == (("done", None), 1)
    assert world.remote.git("tag", "--points-at", "main")


def test_a_change_on_a_forks_head_is_pushed_after_that_head_is_replaced(world):
    world.start(rules=[rule(gates=["change"])])
    number = world.github.open_pull("maintainer", "From my fork", {"theirs.txt": "From the fork.\n"}, from_fork=True)
    world.model.will(FIX, PROPOSE)
    world.say("@signalbox finish this", number=number)
    world.remote.git("update-ref", f"refs/pull/{number}/head", "main")

    assert approve_push(world, number) == world.remote.head(world.branches[0])


def test_a_change_whose_parent_is_gone_for_good_lapses_and_is_made_again(world):
    world.model.will(FIX, PROPOSE)
    world.start(rules=[rule(gates=["change"])]).request()
    rewrite_main(world)
    world.remote.git("gc", "--quiet", "--prune=now")

    world.model.will(PROPOSE)
    world.approve()
    assert world.branches == [] and any("can no longer be fetched" in text for text in world.model.inputs)
    assert parents_of(world, approve_push(world)) == [world.remote.head("main")]
    assert world.remote.git("show", f"{world.branches[0]}:greet.sh") == 'echo "Hello, $1!"'


def test_a_review_compares_with_a_reviewed_head_that_was_force_pushed_away(world):
    world.model.will(DIFF, review())
    number = open_pull(world.start(rules=[REVIEWING]))
    reviewed, branch = head_of(world, number), world.github.pull(number)["head"]["ref"]

    world.remote.git("update-ref", f"refs/heads/{branch}", "main")
    world.model.will(DIFF, SILENCE)
    world.github.push("reviewer", number, {"list.txt": EDITED.replace("line 20", "line twenty")})
    world.settle()
    assert f"only what differs from {reviewed[:12]}" in world.model.results[-1]
