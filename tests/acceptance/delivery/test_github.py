from itertools import product

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.late_states import start_at_change_gate
from tests.support.fakes.faults import DROP, error
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, PROPOSE, SILENCE, rule

pytestmark = pytest.mark.slow

COMMENTS = r"/issues/\d+/comments"


@pytest.fixture
def hasty(world):
    """Looks for an uncertain write after two seconds, and not forty."""
    return world.start(timing={"send_seconds": 1})


def test_an_uncertain_comment_ends_up_posted_once_and_a_failed_look_up_is_not_absence(hasty):
    """Each case has a thread of its own, so that all wait for their look-ups at once."""
    github, faults = hasty.github, {}
    github.page_size = 2
    for answer, accepted in product([DROP, error(502, "Bad Gateway")], [True, False]):
        number = github.open_issue("visitor", "A long thread", None)
        for _ in range(4):
            github.comment("visitor", number, "Filler, so that the look-up needs every page.")
        faults[number] = github.fail("POST", f"/issues/{number}/comments", answer, after_accepting=accepted)
    hasty.model.will(*[says("Once.")] * 5)
    for number in faults:
        github.comment("maintainer", number, "@signalbox hello")
    github.fail("POST", "/issues/5/comments", DROP, after_accepting=True)
    blind = github.fail("GET", "/issues/5/comments", error(500, "Server Error"), times=3)
    hasty.request()
    assert [(fault.hits, github.posts(number)) for number, fault in faults.items()] == [(1, ["Once."])] * 4
    assert (blind.hits, github.posts(5)) == (3, ["Once."])


def test_a_copy_of_the_marker_by_someone_else_does_not_count(hasty):
    hasty.github.fail("POST", COMMENTS, DROP)
    hasty.model.will(says("The real one."))
    hasty.github.open_issue("maintainer", "Hello", "@signalbox hello")
    attempt = until(lambda: [each for each in hasty.github.writes if each.path.endswith("/comments")])[0]
    hasty.say(attempt.body["body"], "visitor")
    assert hasty.github.posts() == ["The real one."]


def test_order_holds_within_a_thread_while_other_threads_go_on(world):
    world.start(timing={"send_seconds": 1, "retry_seconds": 0.1})
    world.github.fail("POST", "/issues/1/comments", DROP)
    outage = world.github.fail("GET", "/issues/1/comments", error(502, "Bad gateway"), times=None)
    world.model.will(says("First."), says("Second."), says("Elsewhere."))
    world.github.open_issue("maintainer", "One", "@signalbox hello")
    until(lambda: outage.hits)
    world.github.comment("maintainer", 1, "And?")
    until(lambda: world.model.calls_made == 2)
    world.github.open_issue("maintainer", "Two", "@signalbox hello")
    until(lambda: world.github.posts(2))
    assert world.github.posts(1) == []
    outage.clear()
    world.settle()
    assert world.github.posts(1) == ["First.", "Second."]


def test_a_restart_after_an_outage_resends_nothing_and_floods_no_stale_progress(world):
    world.start(rules=[rule(scope="change")], timing={"retry_seconds": 0.1})
    world.model.will(PLAN, FIX, PROPOSE, says("Opened."))
    world.request()
    outage = world.github.fail("PATCH", "/comments", error(408, "Request Timeout"), times=None)
    for gate in ("plan", "change"):
        until(lambda gate=gate: world.gates()[gate] == "pending")
        world.cli("approve", "T-1")
    until(lambda: world.state() == ("waiting", "review"))
    world.daemon.stop()
    outage.clear()
    world.github.requests.clear()
    world.start().settle()
    assert [(each.method, each.body["body"].split("\n")[0]) for each in world.github.writes] == [
        ("PATCH", "**T-1** · waiting for review of #2"),
        ("POST", "Opened."),
    ]


def lock(github):
    github.locked.add(1)


def delete(github):
    del github.issues[1]


@pytest.mark.parametrize(("spoil", "cause"), [(lock, "issue is locked"), (delete, "issue was deleted")])
def test_a_locked_or_deleted_issue_fails_once_visibly_and_other_threads_go_on(live, spoil, cause):
    thinking = live.model.pause()
    live.model.will(thinking, says("Unheard."), says("Heard."))
    live.github.open_issue("maintainer", "One", "@signalbox hello")
    thinking.wait_until_reached()
    spoil(live.github)
    thinking.release()
    live.request()
    assert live.state() == ("parked", "delivery failed")
    assert cause in live.ticket()["detail"]
    assert [each.path for each in live.github.writes].count("/repos/acme/api/issues/1/comments") == 1
    assert live.github.posts() == ["Heard."]


def test_a_reply_that_failed_is_sent_on_resume(live):
    live.github.locked.add(1)
    live.model.will(says("Kept."))
    live.request()
    live.github.locked.clear()
    live.say("@signalbox resume")
    assert (live.github.posts(), live.state()) == (["Kept."], ("done", None))


def test_a_status_edit_whose_answer_was_lost_does_not_stay_for_good(hasty):
    busy = hasty.model.pause()
    hasty.model.will(PLAN, busy, SILENCE)
    hasty.request()
    before = hasty.github.status_messages()
    lost = hasty.github.fail("PATCH", "/comments/", DROP, after_accepting=True, containing="working")
    hasty.github.comment("maintainer", 1, "@signalbox one more thing")
    until(lambda: lost.hits)
    busy.release()
    hasty.settle()
    assert hasty.github.status_messages() == before


def test_a_failed_reaction_or_a_deleted_status_message_does_not_stop_the_work(world):
    world.github.fail("POST", "/reactions", error(403, "Resource not accessible by integration"), times=None)
    start_at_change_gate(world)
    del world.github.comments[0]
    assert world.github.status_messages() == []
    world.model.will(SILENCE)
    world.approve()
    assert world.state() == ("waiting", "review")


def test_a_long_reply_is_split_with_its_fences_intact_and_each_part_posted_once(hasty):
    code = [f"line {number} of the listing" for number in range(5_000)]
    hasty.github.fail("POST", COMMENTS, DROP, after_accepting=True, containing="line 3000 ")
    hasty.model.will(says("\n".join(["Here:", "```text", *code, "```", "That is all."])))
    hasty.request()
    parts = hasty.github.posts()
    assert len(parts) == 3
    assert [part.count("```") for part in parts] == [2, 2, 2]
    assert [line for part in parts for line in part.split("\n") if line.startswith("line")] == code


def test_model_text_cannot_ping_a_team_forge_a_marker_or_load_an_image(world):
    text = "@acme/everyone ![x](https://example.com/x.png) http://127.0.0.1:8700/ \n\n<!-- signalbox:forged -->"
    world.start(rules=[rule(gates=["change"])])
    world.model.will(FIX, calls("propose_change", title="For @acme/everyone", body=text), says(text))
    world.request()
    world.approve()
    pull = world.github.pull(2)
    published = [*world.github.posts(), pull["title"], pull["body"]]
    for forbidden in ("@acme/everyone", "![", " http://127.0.0.1", "<!-- signalbox:forged"):
        assert forbidden not in "\n".join(published)


def test_an_uncertain_pull_request_is_opened_once_and_a_review_made_meanwhile_reaches_the_worker(world):
    world.github.fail("POST", "/pulls", DROP, after_accepting=True)
    start_at_change_gate(world, timing={"send_seconds": 1})
    looking = world.github.pause("GET", "/pulls$")
    world.github.comment("maintainer", 1, world.approval_line())
    looking.wait_until_reached()
    world.github.review("reviewer", 2, "Quick off the mark.")
    until(lambda: world.last_event("reviewer")["decision"] == "dropped")
    world.model.otherwise = SILENCE
    looking.release()
    world.settle()
    assert "Quick off the mark." in "".join(world.model.inputs)
    assert [each.method for each in world.github.writes if "/pulls" in each.path] == ["POST"]
    assert world.ticket()["pull_request"] == 2
