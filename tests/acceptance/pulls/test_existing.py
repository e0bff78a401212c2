"""A change that is asked for on someone else's pull request."""

import pytest
from sqlalchemy.orm import Session

from signalbox.demo.script import calls, says
from tests.support.builders.pulls import NOTES, PROPOSE_MERGE, RESOLVE, RIVAL, head_of, open_own_pull, parents_of
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PROPOSE, SILENCE, rule
from tickets.models.tables import Ticket

pytestmark = pytest.mark.slow

BRANCH = "reviewer-patch"


def on_their_pull(world, *steps, author="reviewer", **overrides):
    world.start(rules=[rule(**{"gates": ["change", "deploy"]} | overrides)])
    world.github.open_pull(author, "A patch", {"theirs.txt": "x\n"})
    before = head_of(world, 1)
    world.model.will(*steps)
    world.say("@signalbox fix the greeting here")
    return before


def test_an_update_to_someone_elses_pull_request(world):
    github, theirs = world.github, on_their_pull(world, FIX, PROPOSE)
    request = github.posts()[-1]
    assert "Push one commit to **reviewer's branch** `reviewer-patch`, which updates #1." in request
    assert "theirs.txt" not in request and head_of(world, 1) == theirs

    world.model.will(says("Fixed."))
    world.approve()
    assert parents_of(world, head_of(world, 1)) == [theirs]
    assert world.remote.git("show", f"{BRANCH}:greet.sh") == 'echo "Hello, $1!"'
    assert (list(github.pulls), world.branches) == ([1], [])
    assert (github.pull(1)["title"], github.pull(1)["body"]) == ("A patch", None)

    # The rest is the author's: reviews, the failures of their own commits, and conflicts. The model has no more to say.
    github.review("reviewer", 1, "One more thought.")
    github.finish_job(github.push("reviewer", 1, {"more.txt": "x\n"}), "test", "failure")
    github.push_branch("maintainer", "main", RIVAL)
    world.settle()
    assert world.state() == ("waiting", "review")
    github.close_pull("reviewer", 1, merge=True)
    world.settle()
    assert world.state() == ("done", None)


def test_a_question_on_a_pull_request_is_done_once_it_is_answered(world):
    on_their_pull(world, says("It is fine."))
    assert (world.state(), world.ticket()["pull_request"]) == (("done", None), None)


def test_the_authors_push_is_never_overwritten_and_a_close_withdraws_the_change(world):
    on_their_pull(world, FIX, PROPOSE)
    world.remote.git("update-ref", f"refs/heads/{BRANCH}", "main")
    rewritten = world.remote.commit(BRANCH, {"rewritten.txt": "x\n"}, "Force-pushed, and no webhook came")
    world.model.will(PROPOSE)
    world.approve()
    assert (head_of(world, 1), world.ticket()["pending"]["parent"]) == (rewritten, rewritten)

    world.github.is_delivering = False
    world.github.close_pull("reviewer", 1)
    world.github.is_delivering = True
    world.model.will(SILENCE)
    world.approve()
    assert (world.remote.head(BRANCH), world.state()) == (rewritten, ("done", None))


@pytest.mark.parametrize(("head", "why"), [("main", "is the default branch"), ("stable", "is protected")])
def test_nothing_goes_straight_to_a_guarded_branch_that_is_a_pull_requests_head(world, head, why):
    world.start(rules=[rule(gates=[])])
    for branch in ("release", "stable"):
        world.remote.git("branch", branch, "main")
    world.github.protect("stable")
    before = world.remote.commit(head, {"new.txt": "x\n"}, "To be released")
    world.github._add_pull("reviewer", "Release", None, head, "release")
    world.remote.git("update-ref", "refs/pull/1/head", before)
    world.model.will(FIX, PROPOSE, SILENCE)
    world.say("@signalbox fix the greeting here")
    assert (world.remote.head(head), world.github.pull(2)["base"]["ref"]) == (before, head)
    assert f"`{head}` {why}" in world.model.said_to("system")[0]


def test_a_branch_that_is_protected_after_the_request_is_not_pushed_to(world):
    theirs = on_their_pull(world, FIX, PROPOSE)
    world.github.protect(BRANCH)
    world.model.will(PROPOSE, PROPOSE)
    world.approve()
    assert world.remote.head(BRANCH) == theirs
    assert "This is a separate pull request, because `reviewer-patch` is protected." in world.github.posts()[-1]


@pytest.mark.parametrize("author", ["visitor", "updater[bot]"])
def test_an_outsiders_or_a_bots_pull_request_brings_back_both_gates(world, author):
    theirs = on_their_pull(world, FIX, PROPOSE, author=author, gates=[])
    assert ("outside the team" in world.github.posts()[-1], head_of(world, 1)) == (True, theirs)
    world.model.will(DEPLOY)
    world.approve()
    world.pass_checks(1)
    until(lambda: world.gates()["deploy"] == "pending")
    world.settle()
    assert "but #1 is someone else's pull request" in world.github.posts()[-1]


def test_conflicts_in_someone_elses_pull_request_are_resolved_on_request(world):
    world.start(rules=[rule(gates=[])])
    world.github.open_pull("reviewer", "A patch", {"greet.sh": 'echo "Hello, $1!"\n'})
    theirs, main = head_of(world, 1), world.github.push_branch("maintainer", "main", RIVAL)
    world.model.will(calls("update_branch"), RESOLVE, PROPOSE_MERGE, SILENCE)
    world.say("@signalbox resolve the conflicts")
    assert parents_of(world, head_of(world, 1)) == [theirs, main]


def test_two_tickets_on_one_pull_request_keep_to_their_own_commits(world):
    rules = [rule(name=login, senders=[login], gates=[]) for login in ("maintainer", "reviewer")]
    world.start(rules=rules)
    open_own_pull(world)
    first = head_of(world)
    world.model.will(NOTES, PROPOSE)
    world.say("@signalbox add notes", "reviewer", 2)
    world.model.will(SILENCE)
    world.approve("reviewer", 2)
    assert parents_of(world, head_of(world)) == [first]

    world.model.will(SILENCE)
    world.github.finish_job(head_of(world), "test", "failure")
    world.settle()
    woken = [any(entry["action"] == "checks.failed" for entry in world.ticket(n)["audit"]) for n in (1, 2)]
    assert woken == [False, True]
    world.github.close_pull("maintainer", 2, merge=True)
    world.settle()
    assert [world.state(n) for n in (1, 2)] == [("done", None)] * 2


def test_a_ticket_that_began_with_a_pull_request_into_their_branch_carries_on(world):
    def as_last_released(db: Session):
        ticket = db.get_one(Ticket, 1)
        ticket.checkout = ticket.checkout.model_copy(update={"theirs": None, "base_branch": BRANCH})

    theirs = on_their_pull(world, calls("ask", question="Which spelling?"), gates=["change"])
    world.ledger.commit(as_last_released)
    world.model.will(FIX, PROPOSE)
    world.say("The usual one.")
    world.model.will(PROPOSE)
    world.say("@signalbox stop")
    world.say("@signalbox resume")  # which fetches the checkout anew
    world.model.will(DEPLOY)
    world.approve()
    assert (world.remote.head(BRANCH), world.github.pull(2)["base"]["ref"]) == (theirs, BRANCH)
    world.pass_checks()
    until(lambda: world.state() == ("done", None))
    assert world.remote.git("show", f"{BRANCH}:greet.sh") == 'echo "Hello, $1!"'
