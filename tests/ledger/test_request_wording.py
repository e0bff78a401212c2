"""The thread, the console and `signalbox show` tell an approver the same."""

import pytest

from router import wording
from router.console.pages import proposals
from rules.events import Place
from signalbox.display import print_ticket
from tests.ledger import builders
from tests.ledger.builders import CHANGE, DEPLOY
from tickets import gates, lifecycle, reports
from tickets.records import TheirPull
from tickets.schema import Change
from tickets.writes import GateRequest

LATER = {"is_first": False}
THEIRS = TheirPull(number=2, branch="patch", author="reviewer")


@pytest.fixture
def backend():
    return "sqlite"


def ask(db, name, fields):
    ticket = lifecycle.lock(db, builders.open_ticket(db, builders.terms(name)))
    ticket.pull = None if fields.get("is_first", name is CHANGE) else 2
    diff = "diff --git a/logo.png b/logo.png\nBinary files /dev/null and b/logo.png differ"
    db.add(Change(ticket_id=ticket.id, base="a", tree="b", bundle=b"", title="Fix", body="", stat="", diff=diff))
    db.flush()
    gate = gates.request(db, ticket, builders.content(name).model_copy(update=fields), builders.TIMING)
    request = GateRequest(place=Place(thread=builders.THREAD))
    return wording.post_text(db, request, ticket, gate, builders.LIVE), proposals.of_gates(db, [gate])[0].summary


@pytest.mark.parametrize(
    ("name", "fields", "said"),
    [
        (CHANGE, {"is_draft": True}, "open a draft pull request into `main`"),
        (CHANGE, {"detour": "#1 comes from a fork"}, "a separate pull request, because #1 comes from a fork"),
        (CHANGE, {}, "Git takes 1 file for binary."),
        (CHANGE, LATER, "and update #2"),
        (CHANGE, LATER | {"theirs": THEIRS}, "reviewer's branch"),
        (CHANGE, LATER | {"merges": "d" * 40}, "a merge of `main` (at dddddddddddd)"),
        (CHANGE, LATER | {"merges": "d" * 40, "conflicts": ("greet.sh",)}, "In conflict: `greet.sh`."),
        (DEPLOY, {"merge_method": "queue"}, "to the merge queue of `main`"),
        (DEPLOY, {"marks_ready": True}, "Mark the draft as ready"),
    ],
)
def test_every_place_says_what_approval_does(ledger, capsys, name, fields, said):
    thread, console = ledger.commit(ask, name, fields)
    print_ticket(ledger.query(reports.full_report, 1))
    texts = {"thread": thread, "console": console, "show": capsys.readouterr().out}
    assert [place for place, text in texts.items() if said not in text] == []
