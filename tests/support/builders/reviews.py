"""The rules, files and steps that these tests share."""

from signalbox.demo.script import calls
from tests.support.builders.ledger import row
from tests.support.rig.world import rule
from tickets.models.tables import Ticket

LINES = "".join(f"line {number}\n" for number in range(1, 41))
EDITED = LINES.replace("line 10\n", "line ten\n").replace("line 30\n", "")
DIFF = calls("look", what="diff")

ASKING = rule(scope="answer")
LABELLING = rule(
    name="label-new-issues",
    events=["issues.opened"],
    senders=["anyone"],
    mention=None,
    scope=None,
    prompt="Label this issue.",
    writes={"labels": ["bug", "docs"]},
)
REVIEWING = rule(
    name="review-every-pr",
    events=["pull_request.opened", "pull_request.synchronize", "pull_request.reopened"],
    mention=None,
    scope=None,
    prompt="Review this pull request.",
    writes={"review": True},
)


def review(summary="One finding.", *comments, **arguments):
    return calls("review", summary=summary, comments=list(comments), **arguments)


def on(line, body="This is wrong.", path="list.txt", **fields):
    return {"path": path, "line": line, "body": body, **fields}


def open_pull(world, login="reviewer", **options):
    """It changes line 10 of list.txt, and removes line 30."""
    world.remote.commit("main", {"list.txt": LINES}, "Add a list")
    number = world.github.open_pull(login, "Spell ten out", {"list.txt": EDITED}, **options)
    world.settle()
    return number


def text_of(item):
    return item["body"].rpartition("\n\n<!-- signalbox:")[0]


def has_read_outsider(world, number=1):
    return row(world.ledger, Ticket, number).read_outsider
