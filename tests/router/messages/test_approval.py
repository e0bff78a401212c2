"""The thread, the console and `signalbox show` tell an approver the same."""

import pytest

from router.console.pages.approval import card_of
from router.messages import approval, posts
from rules.events import Place
from signalbox.render.approval import print_request
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import CHANGE, DEPLOY
from tickets.approval import gates
from tickets.core import audit, lifecycle
from tickets.models.records import DeployAction, TheirPull
from tickets.models.tables import Change
from tickets.models.writes import GateRequest

LATER = {"is_first": False}
THEIRS = TheirPull(number=2, branch="patch", author="reviewer")


@pytest.fixture
def backend():
    return "sqlite"


def ask(db, name, fields, where=builders.THREAD, red_commit=None):
    ticket = lifecycle.lock(db, builders.open_ticket(db, builders.terms(name)))
    ticket.pull = None if fields.get("is_first", name is CHANGE) else 2
    diff = "diff --git a/logo.png b/logo.png\nBinary files /dev/null and b/logo.png differ"
    db.add(Change(ticket_id=ticket.id, base="a", tree="b", bundle=b"", title="Fix", body="", stat="", diff=diff))
    if red_commit:
        audit.record(db, ticket, audit.ROUTER, "checks.failed", commit=red_commit, checks="`test`")
    db.flush()
    gate = gates.request(db, ticket, builders.content(name).model_copy(update=fields), builders.TIMING)
    request = GateRequest(place=Place(thread=where))
    return posts.post_text(db, request, ticket, gate, builders.LIVE), card_of(db, gate).effect


@pytest.mark.parametrize(
    ("name", "fields", "said"),
    [
        (CHANGE, {"is_draft": True}, "open a draft pull request into `main`"),
        (CHANGE, {"detour": "#1 comes from a fork"}, "a separate pull request, because #1 comes from a fork"),
        (CHANGE, {}, "Git takes 1 file for binary."),
        (CHANGE, LATER, "and update #2, whose title and description become:"),
        (CHANGE, LATER | {"theirs": THEIRS}, "reviewer's branch"),
        (CHANGE, LATER | {"merges": "d" * 40}, "a merge of `main` (at dddddddddddd)"),
        (CHANGE, LATER | {"merges": "d" * 40, "conflicts": ("greet.sh",)}, "In conflict: `greet.sh`."),
        (DEPLOY, {"merge_method": "queue"}, "to the merge queue of `main`"),
        (DEPLOY, {"marks_ready": True}, "Mark the draft as ready"),
    ],
)
def test_every_place_says_what_approval_does(ledger, capsys, name, fields, said):
    thread, console = ledger.commit(ask, name, fields)
    print_request(ledger.query(approval.pending, 1))
    texts = {"thread": thread, "console": console, "show": capsys.readouterr().out}
    assert [place for place, text in texts.items() if said not in text] == []


@pytest.mark.parametrize(("conflict", "warns"), [("logo.png", False), ("gone.txt", True)])
def test_the_warning_of_an_unseen_conflict_comes_only_with_one(ledger, conflict, warns):
    thread, _ = ledger.commit(ask, CHANGE, LATER | {"merges": "d" * 40, "conflicts": (conflict,)})
    assert ("stays as git left it" in thread) is warns


@pytest.mark.parametrize(("action", "noun"), [(None, "merge"), (DeployAction(environment="production"), "deploy")])
def test_a_merge_that_deploys_nothing_is_not_called_a_deploy(ledger, action, noun):
    thread, _ = ledger.commit(ask, DEPLOY, {"action": action})
    assert thread.startswith(f"### T-1: approve this {noun}?")


def test_a_deploy_names_its_repository_in_slack(ledger):
    thread, _ = ledger.commit(ask, DEPLOY, {}, where="slack:C00000001:1.2")
    assert "Squash-merge acme/api#2 at" in thread


@pytest.mark.parametrize(("red_commit", "says_why"), [("a" * 40, True), ("e" * 40, False)])
def test_a_repair_says_which_checks_failed(ledger, red_commit, says_why):
    thread, _ = ledger.commit(ask, CHANGE, LATER, red_commit=red_commit)
    assert ("Checks failed on #2: `test`." in thread) is says_why
