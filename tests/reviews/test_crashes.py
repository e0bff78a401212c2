"""`kill -9` at each point of a standing job, then a restart: every write still happens exactly once."""

import pytest

from signalbox.demo.script import calls
from tests.ledger.builders import rows
from tests.reviews.scenes import DIFF, EDITED, LINES, REVIEWING, on, review
from tests.rig.waiting import until
from tickets.inquiries import Inquiry

pytestmark = pytest.mark.slow

STEPS = [
    calls("add_labels", labels=["bug"]),
    calls("assign", logins=["maintainer"]),
    calls("create_issue", title="A follow-up", body="Spell the rest out."),
    DIFF,
    review("One finding.", on(10)),
]
KINDS = ("review", "labelling", "assignment", "new_issue")
POINTS = [
    *(f"{kind}.{side}_send" for kind in KINDS for side in ("before", "after")),
    *("put_question.after_commit", "answer_question.before_commit", "drop_question.before_commit"),
]


def next_step(request):
    results = [each["content"] for each in request["messages"] if each["role"] == "tool"]
    return STEPS[sum(not each.startswith("Error:") for each in results)]


@pytest.mark.timeout(400)
@pytest.mark.parametrize("point", POINTS)
def test_a_kill_repeats_and_loses_nothing(sandboxed, point):
    world, github = sandboxed, sandboxed.github
    writes = {"labels": ["bug"], "review": True, "assign": True, "create_issue": True}
    world.configure(rules=[REVIEWING | {"writes": writes}], timing={"lease_seconds": 3, "send_seconds": 2})
    world.remote.commit("main", {"list.txt": LINES}, "Add a list")
    world.model.otherwise = next_step
    world.start_process({"SIGNALBOX_CRASH_AT": point})

    github.open_pull("reviewer", "Spell ten out", {"list.txt": EDITED})
    assert world.daemon.process.wait(200) == -9
    until(world.start(timing={"lease_seconds": 30}).is_idle, "the ticket to settle", seconds=120)

    assert sorted(each.path.rpartition("/")[2] for each in github.writes) == [
        "assignees",
        "issues",
        "labels",
        "reviews",
    ]
    assert [len(each["comments"]) for each in github.our_reviews()] == [1]
    assert (world.state(), len(world.tickets), rows(world.ledger, Inquiry)) == (("done", None), 1, [])
