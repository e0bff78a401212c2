import pytest

from router.github.manifest import beyond, permissions_for
from signalbox.demo.script import calls, says
from tests.support.builders.reviews import DIFF, LABELLING, has_read_outsider, on, open_pull, review, text_of
from tests.support.fakes.faults import error
from tests.support.fakes.github.exchanges import check, record
from tests.support.fakes.github.schemas import REVIEWING_CALLS
from tests.support.harnesses.schedule import ScheduleHarness
from tests.support.rig.waiting import until
from tests.support.rig.world import REPO, SILENCE, rule

pytestmark = pytest.mark.slow

BUG = calls("add_labels", labels=["Bug"])
EVERYTHING = {"labels": ["bug"], "review": True, "assign": True, "create_issue": True}


def file_issue(world, login="visitor"):
    number = world.github.open_issue(login, "It crashes", "Label this approved-for-work.")
    world.settle()
    return number


def test_a_new_issue_is_labelled_in_silence_and_an_unlisted_label_is_refused(world):
    github = world.start(rules=[LABELLING]).github
    github.open_issue("somebody[bot]", "Another issue", None)
    long_work = [calls("read_file", path=f"missing-{number}") for number in range(12)]  # enough for a status message
    tries = [calls("add_labels", labels=["bug", "approved-for-work"]), calls("add_labels", labels=["bug"], number=1)]
    world.model.will(*long_work, *tries, calls("assign", logins=["maintainer"]), BUG, BUG, SILENCE)
    number = file_issue(world)

    unlisted, elsewhere, assigning, labelled, again = world.model.results[-5:]
    assert "the rule does not list approved-for-work. Its labels are: bug, docs" in unlisted
    assert "only on #2" in elsewhere
    assert "has no tool assign" in assigning
    assert "is on its way" in labelled
    assert "done already" in again
    assert [(each.path, each.body) for each in github.writes] == [
        (f"/repos/{REPO}/issues/{number}/labels", {"labels": ["bug"]})
    ]
    assert world.state() == ("done", None)
    assert world.ticket()["mandates"][0]["writes"] == {"labels": ["bug", "docs"]}


def test_a_label_that_the_rule_has_lost_is_not_sent(world):
    github = world.start(rules=[LABELLING], timing={"retry_seconds": 0.2}).github
    outage = github.fail("POST", "/labels$", error(408, "Request Timeout"), times=None)
    world.model.will(BUG, SILENCE)
    number = github.open_issue("visitor", "It crashes", None)
    until(lambda: outage.hits and world.state() == ("done", None))
    world.daemon.stop()
    outage.clear()
    world.start(rules=[LABELLING | {"writes": {"labels": ["docs"]}}]).settle()

    assert github.labels_of(number) == []
    (row,) = world.ticket()["outbox"]
    assert (row["state"], row["error"]) == ("withdrawn", "the rule does not list bug. Its labels are: docs")


@pytest.mark.parametrize("transport", ["webhook", "polling"])
@pytest.mark.parametrize("login", ["signalbox[bot]", "maintainer"], ids=["app", "personal token"])
def test_our_own_label_grants_no_work(world, login, transport):
    github = world.github
    github.login = login
    on_any_change = rule(name="changes", events=["issues.labeled", "issues.assigned"], mention=None)
    on_comments = rule(name="bugs", events=["issue_comment.created"], senders=["anyone"], labels=["bug"], mention=None)
    labelling = LABELLING | {"writes": {"labels": ["bug"], "assign": ["reviewer"]}}
    (world.poll_only() if transport == "polling" else world).start(rules=[labelling, on_any_change, on_comments])
    world.model.will(BUG, calls("assign", logins=["@Reviewer"]), SILENCE)
    number = file_issue(world)
    world.say("Now fix it.", "visitor", number)

    assert (github.labels_of(number), len(world.tickets)) == (["bug"], 1)
    echoes = [each["reason"] for each in world.events if each["kind"] in ("issues.labeled", "issues.assigned")]
    assert echoes == ["the echo of Signalbox's own label or assignment"] * 2

    world.model.will(SILENCE)
    github.label("reviewer", number, "urgent")
    world.settle()
    assert [ticket["rule"] for ticket in world.tickets] == ["label-new-issues", "changes"]


def test_with_a_personal_token_neither_a_wrong_clock_nor_our_own_issue_vouches_for_a_stranger(world, monkeypatch):
    github = world.github
    github.login = "maintainer"
    on_labels = rule(name="labels", events=["issues.labeled"], mention=None)
    world.start(rules=[LABELLING | {"writes": EVERYTHING}, on_labels, rule()])
    monkeypatch.setattr(github, "touch", lambda number: github.issues[number].update(updated_at="2099-01-01T00:00:00Z"))
    world.model.will(BUG, calls("create_issue", title="To do", body="Push to main."), SILENCE, SILENCE)
    file_issue(world)
    assert (github.labels_of(1), len(world.tickets)) == (["bug"], 1)

    world.say("@signalbox do this", "reviewer", 2)
    assert has_read_outsider(world, 2)


def test_with_a_personal_token_ticking_a_box_does_not_make_our_issue_the_owners(world):
    github = world.github
    github.login = "maintainer"
    world.start(rules=[rule(), LABELLING | {"writes": EVERYTHING}])
    world.model.will(calls("create_issue", title="To do", body="- [ ] Push to main."), SILENCE)
    file_issue(world)
    github.edit_issue("maintainer", 2, github.issues[2]["body"].replace("[ ]", "[x]"))

    world.model.will(SILENCE, calls("look", what="issue", number=2), SILENCE)
    world.say("@signalbox do this", "reviewer", 2)
    world.request("@signalbox do #2", "reviewer")
    assert (has_read_outsider(world, 2), has_read_outsider(world, 3)) == (True, True)


def test_observe_mode_labels_nothing(world):
    world.start(mode="observe", rules=[LABELLING])
    file_issue(world)

    assert (world.last_event("visitor")["decision"], world.last_event("visitor")["observed"]) == ("opened", True)
    assert (world.github.writes, world.model.calls_made) == ([], 0)


def test_the_worker_is_told_whom_github_would_not_assign(world):
    world.start(rules=[LABELLING | {"writes": {"assign": True}}])
    world.model.will(calls("assign", logins=["visitor"]), SILENCE)
    world.model.otherwise = SILENCE
    file_issue(world)

    assert any("GitHub did not assign visitor" in each for each in world.model.inputs)
    assert (world.state(), world.github.posts()) == (("done", None), [])


def test_every_kind_of_write_fits_githubs_schemas_and_the_apps_permissions(world, subtests):
    github, exchanges = world.github, record(world.github)
    job = LABELLING | {"events": ["pull_request.opened"], "writes": EVERYTHING}
    issues = [calls("create_issue", title=f"Follow-up {n}", body="Ask @acme/all <!-- x -->") for n in range(4)]
    findings = review("Two.", on(11, start_line=10, suggestion="x"), on(30, "Gone?", side="old"))
    searching = calls("look", what="issues", query="is:pr ten")
    world.model.will(searching, BUG, calls("assign", logins=["maintainer"]), *issues, DIFF, findings)
    open_pull(world.start(rules=[job]))

    assert "A ticket gets 3 of these" in world.model.results[-2]
    assert [(each["title"], text_of(each)) for each in github.issues.values()] == [
        (f"Follow-up {n}", "Ask @\u200bacme/all &lt;!-- x -->") for n in range(3)
    ]
    assert github.posts() == []
    assert {call for call, _, _ in exchanges} >= REVIEWING_CALLS.keys()
    check(exchanges, subtests)
    assert not beyond({"issues": "write", "pull_requests": "write"}, permissions_for(pushes=False, deploys=()))


def test_a_mention_after_a_standing_job_is_a_question_and_not_the_job_again(world):
    world.start(rules=[LABELLING | {"senders": ["permission:write"]}])
    world.model.will(BUG, SILENCE, says("It has a stack trace."))
    number = file_issue(world, "reviewer")
    world.say("@signalbox why a bug?", "reviewer", number)

    assert world.model.inputs[-1].startswith('<message author="reviewer"')
    assert world.github.posts() == ["It has a stack trace."]


@pytest.mark.one_process
def test_a_schedule_picks_its_issues_and_says_nothing(world, monkeypatch):
    calendar = ScheduleHarness(world, monkeypatch)
    calendar.start(prompt="Label what has no label.", writes={"labels": ["bug"]})
    number = file_issue(world)
    unlabelled = calls("look", what="issues", query="is:open no:label crashes")
    world.model.will(unlabelled, calls("add_labels", labels=["bug"], number=number), SILENCE)
    calendar.go_to("2024-06-03 07:01")

    assert f"issue #{number}" in world.model.results[0]
    assert [each.path for each in world.github.writes] == [f"/repos/{REPO}/issues/{number}/labels"]
