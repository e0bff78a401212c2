"""An approver sees every field that the digest covers: with another value in it, each surface reads differently."""

import re
from typing import get_args

import pytest

from adapters import clock
from router.messages import approval, posts
from router.send_attempt import Attempt
from router.slack.layout import lay_out
from rules.events import Place
from rules.sources import CONSOLE, GITHUB, SLACK, TERMINAL
from signalbox.render.approval import print_request
from tests.router.console.test_pages import reader
from tests.support.builders import ledger as builders
from tests.support.builders.sample_team import LOCK_DIFF
from tickets.approval import gates
from tickets.core import lifecycle
from tickets.models.records import (
    CallContent,
    ChangeContent,
    DeployAction,
    DeployContent,
    Evidence,
    FileContent,
    GateContent,
    PlanContent,
    ReplyContent,
    SetupContent,
    TheirPull,
)
from tickets.models.repo_writes import CreateIssue
from tickets.models.tables import Change
from tickets.models.writes import GateRequest
from tickets.runs import artifacts

HERE, THERE = Place(thread="github:acme/api#7"), Place(thread="github:acme/api#8")
OTHER = "f" * 40
CHANGE = builders.content(builders.CHANGE).model_copy(
    update={
        "is_first": False,
        "left_out": 1,
        "left_out_names": ("a.sql",),
        "evidence": Evidence(tree="b", status="passed"),
    }
)
# A request, and another value for each of its fields. Where one field matters only beside another, there are two rows.
VARIANTS = [
    (PlanContent(text="Fix it"), {"text": "Drop it"}),
    (
        CHANGE,
        {
            **dict.fromkeys(("parent", "tree", "commit", "merges"), OTHER),
            **dict.fromkeys(("branch", "message", "title", "body", "author_name", "author_email", "detour"), "other"),
            **dict.fromkeys(("left_out_names", "secrets"), ("b.sql",)),
            "change_id": 2,
            "repo": "acme/web",
            "timestamp": 1,
            "is_first": True,
            "theirs": TheirPull(number=2, branch="patch", author="reviewer"),
            "evidence": Evidence(tree="b", status="failed"),
            "left_out": 2,
        },
    ),
    (CHANGE.model_copy(update={"is_first": True}), {"base_branch": "next", "is_draft": True}),
    (CHANGE.model_copy(update={"merges": OTHER}), {"conflicts": ("greet.sh",)}),
    (
        builders.content(builders.DEPLOY, "a" * 40),
        {
            "repo": "acme/web",
            "pull": 3,
            "head": OTHER,
            "base_branch": "next",
            "merge_method": "rebase",
            "action": DeployAction(workflow="ship.yml"),
            "marks_ready": True,
        },
    ),
    (
        ReplyContent(place=HERE, text="A\n\nB"),
        {"place": THERE, "text": "C", "write": CreateIssue(place=HERE, title="A", body="B")},
    ),
    (
        FileContent(place=HERE, artifact_id=1, name="notes.md", sha256="a"),
        {"place": THERE, "artifact_id": 2, "name": "other.md", "sha256": "b"},
    ),
    (CallContent(server="crm", tool="add", arguments="{}"), {"server": "erp", "tool": "drop", "arguments": "[]"}),
    (SetupContent(key="a", diff=LOCK_DIFF), {"key": "b", "diff": LOCK_DIFF.replace("25.1", "1.0")}),
]
# The surfaces that leave a field out, and what stands in for it there.
LEFT_OUT = {
    # The diff, the title and the body. The author and the time are Signalbox's own.
    **{
        (ChangeContent, name): {GITHUB, SLACK, TERMINAL}
        for name in ("parent", "tree", "message", "author_name", "author_email", "timestamp")
    },
    # The repository that the thread is in, or the ticket's.
    (ChangeContent, "repo"): {GITHUB, TERMINAL},
    (DeployContent, "repo"): {GITHUB, TERMINAL},
    # What was hashed.
    (FileContent, "sha256"): {GITHUB, SLACK, TERMINAL},
    (SetupContent, "key"): {GITHUB, SLACK, TERMINAL, CONSOLE},
    # Its name. A comment takes no file, but such a request goes to the ticket's private thread.
    (FileContent, "artifact_id"): {GITHUB},
}


@pytest.fixture
def backend():
    return "sqlite"


def store_subjects(db):
    """Two changes and two files, for requests to name."""
    ticket = lifecycle.lock(db, builders.open_ticket(db))
    for word in ("one", "two"):
        diff = f"diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -0,0 +1 @@\n+{word}"
        db.add(Change(ticket_id=ticket.id, base="a", tree="b", bundle=b"", title="", body="", stat="a | 1", diff=diff))
        artifacts.store(db, ticket, "notes.md", word.encode())


def ask(db, content):
    """The gate, and its posts."""
    mandate = builders.terms(builders.PLAN, builders.CHANGE, builders.DEPLOY)
    ticket = lifecycle.lock(db, builders.open_ticket(db, mandate))
    ticket.pull = 2
    gate = gates._add(db, ticket, content, builders.TIMING, asks=True)
    on_github = posts.post_text(db, GateRequest(place=HERE), ticket, gate, builders.LIVE)
    gate.thread = "slack:C00000001:1.2"
    write = GateRequest(place=Place(thread=gate.thread))
    text, upload = posts.post_text(db, write, ticket, gate, builders.LIVE), posts.upload_for(db, gate)
    layout = lay_out(Attempt("key", write, clock.now(), text=text, ticket=ticket, gate=gate, upload=upload), "bot", "")
    return gate, {GITHUB: on_github, SLACK: f"{[part.content() for part in layout.parts]} {layout.uploads}"}


def shown(ledger, console, capsys, content):
    """By surface, without what differs between any two requests."""
    gate, texts = ledger.commit(ask, content)
    capsys.readouterr()
    print_request(ledger.query(approval.pending, gate.ticket_id))
    texts[TERMINAL] = capsys.readouterr().out
    page = console.get(f"/tickets/T-{gate.ticket_id}/requests/{gate.digest}").text
    texts[CONSOLE] = page.partition('<div class="body">')[2].partition('<div class="controls">')[0]
    return {surface: re.sub(rf"T-\d+|{gate.digest}", "", text) for surface, text in texts.items()}


def test_every_field_has_a_variant():
    covered = {(kind, name) for kind in get_args(GateContent) for name in kind.model_fields.keys() - {"gate", "kind"}}
    assert {(type(content), name) for content, others in VARIANTS for name in others} == covered


@pytest.mark.parametrize(("content", "others"), VARIANTS, ids=[type(content).__name__ for content, _ in VARIANTS])
def test_every_surface_shows_every_field(ledger, capsys, content, others):
    ledger.commit(store_subjects)
    console = reader(ledger)
    before = shown(ledger, console, capsys, content)
    assert shown(ledger, console, capsys, content) == before
    for name, value in others.items():
        after = shown(ledger, console, capsys, content.model_copy(update={name: value}))
        alike = {surface for surface in before if before[surface] == after[surface]}
        assert alike == LEFT_OUT.get((type(content), name), set()), name
