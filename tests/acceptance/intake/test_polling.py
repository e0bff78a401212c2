"""GitHub with no webhook, or with one that loses deliveries."""

import pytest
from sqlalchemy import select

from signalbox.demo.script import says
from tests.support.builders.late_states import start_at_deploy_gate, start_at_pull_request
from tests.support.fakes.faults import error
from tests.support.fakes.github.keys import become_app
from tests.support.rig.waiting import until
from tests.support.rig.world import REPO, SILENCE, rule
from tickets.models.tables import Outgoing
from tickets.queue import periodic

pytestmark = pytest.mark.slow

ASK = "@signalbox what does greet.sh do?"


@pytest.fixture
def polling(world):
    world.model.otherwise = SILENCE
    return world.poll_only()


def decisions(world):
    return [(event["kind"], event["decision"]) for event in world.events]


def failing(world):
    return {feed.name: feed.error for feed in world.ledger.query(periodic.failing)}


def test_a_request_goes_to_its_merge_with_no_webhook_and_an_approval_that_was_edited_in_is_no_command(polling):
    polling.start().reach_deploy_gate()
    line = polling.approval_line()
    polling.daemon.stop()
    comment = polling.github.comment("maintainer", 1, "Looking.")
    polling.github.edit_comment("maintainer", 1, comment, line)
    polling.start().settle()
    assert polling.gates()["deploy"] == "pending"
    assert "not in an edit" in polling.last_event("maintainer")["reason"]

    polling.approve()
    assert (len(polling.github.merges), polling.state()) == (1, ("done", None))
    assert [event for event in polling.events if event["decision"] == "duplicate" or event["error"]] == []


def test_an_idle_poll_costs_only_304s_after_a_restart_and_peoples_review_push_and_merge_reach_the_ticket(polling):
    start_at_pull_request(
        polling, rules=[rule(gates=["deploy"]), rule(name="red", events=["ci.failed"], mention=False)]
    )
    polling.settle()
    polling.github.answers.clear()
    polling.start().settle()
    polling.settle()
    asked = {(request.path, status) for request, status in polling.github.answers if REPO in request.path}
    assert {status for _, status in asked} == {304}
    assert len(asked) == 11  # the repository, five lists, the default branch, and two lists for each of two commits

    polling.github.review("reviewer", 2, "Nearly.", state="changes_requested", inline=["Why here?"])
    polling.settle()
    heard = "\n".join(polling.model.inputs)
    assert (heard.count("Why here?"), heard.count("Nearly."), "review: changes requested" in heard) == (1, 1, True)

    commit = polling.github.push("reviewer", 2, {"NEWS": "Fixed.\n"})
    polling.settle()
    pushes = [entry for entry in polling.ticket()["audit"] if entry["action"] == "branch.pushed"]
    assert [(entry["actor"], entry["details"]["commit"]) for entry in pushes] == [("someone", commit)]

    polling.github.close_pull("reviewer", 2, merge=True)
    polling.settle()
    assert polling.state() == ("done", None)
    assert ("reviewer", "pull.merged") in [(entry["actor"], entry["action"]) for entry in polling.ticket()["audit"]]


def test_webhooks_and_polling_at_once_give_one_ticket(world):
    world.model.otherwise = says("It greets.")
    world.start(github={"poll_seconds": 0.1})
    world.request(ASK)
    world.github.is_delivering = False
    world.request(ASK)  # polling is first this time
    world.github.is_delivering = True
    world.github.deliver(*world.github.deliveries[-1])
    world.settle()
    assert (len(world.tickets), world.github.posts()) == (2, ["It greets."] * 2)
    assert world.last_event("maintainer")["decision"] == "duplicate"


def test_a_label_counts_as_its_setters_each_time_that_it_is_set(polling):
    polling.start(rules=[rule(events=["*.labeled"], labels=["agent"], mention=False)])
    number = polling.request("Nobody is mentioned.", "visitor")
    polling.github.label("visitor", number, "agent")
    polling.settle()
    assert polling.tickets == []
    polling.github.label("maintainer", number, "agent")
    polling.settle()
    assert [ticket["requester"] for ticket in polling.tickets] == ["maintainer"]


def test_an_app_finds_its_repositories_with_a_token_that_reads_only_names(polling, monkeypatch):
    become_app(polling, monkeypatch)
    polling.github.other_repositories = [{"full_name": "acme/old", "archived": True}, {"full_name": "else/where"}]
    polling.start(rules=[rule(repos=["acme/*"])], repos={})
    polling.request(ASK)
    assert (len(polling.tickets), failing(polling)) == (1, {})
    minted = [request.body for request in polling.github.writes if request.path.endswith("/access_tokens")]
    assert minted == [{"permissions": {"metadata": "read"}}, {"repositories": ["api"]}]


def test_a_repository_that_is_gone_fails_once_and_holds_up_no_other(polling):
    polling.start(rules=[rule(repos=[REPO, "acme/deleted"])])
    polling.request(ASK)
    assert len(polling.tickets) == 1
    assert "acme/deleted is gone, or hidden" in failing(polling)["github:acme/deleted"]
    assert len(polling.daemon.logged("feed.failed")) == 1
    assert sum("deleted" in request.path for request in polling.github.requests) == 2  # one looks for a rename


def test_a_rate_limit_is_waited_out_and_nothing_is_lost(polling):
    polling.start().settle()
    limit = polling.github.fail("GET", "/issues/events", error(429, "Slow down", retry_after=1))
    until(lambda: "rate limit" in str(failing(polling)))
    asked = len(polling.github.requests)
    polling.github.open_issue("maintainer", "A question", ASK)
    until(lambda: polling.tickets)
    assert (limit.hits, failing(polling)) == (1, {})
    assert polling.github.requests[asked].path == f"/repos/{REPO}"


def test_without_the_checks_permission_people_are_still_heard(polling):
    polling.github.fail("GET", "/check-runs", error(403, "Resource not accessible by integration"), times=None)
    polling.start(rules=[rule(), rule(name="red", events=["ci.failed"], mention=False)])
    polling.request(ASK)
    assert len(polling.tickets) == 1
    assert failing(polling)[f"github:{REPO}"].startswith("CI results cannot be read")
    assert len(polling.daemon.logged("feed.failed")) == 1


def test_mentions_made_while_down_get_one_ticket_each_in_order(world):
    world.model.otherwise = SILENCE
    world.start(github={"poll_seconds": 300}).settle()
    world.daemon.stop()
    world.github.is_delivering = False
    first = world.github.open_issue("maintainer", "First", ASK)
    second = world.github.open_issue("visitor", "Second", "Nobody is mentioned.")
    for text in (ASK, "One more thing.", "And another."):
        world.github.comment("maintainer", second, text)
    for _ in range(2):
        world.start().settle()
    assert sorted(ticket["thread"] for ticket in world.tickets) == [f"github:{REPO}#{n}" for n in (first, second)]
    assert [each for _, each in decisions(world)] == ["opened", "dropped", "opened", "forwarded", "forwarded"]


def test_a_stop_said_while_down_beats_an_approved_merge(world):
    start_at_deploy_gate(world, github={"poll_seconds": 300})
    refusal = world.github.fail("GET", "/pulls/2$", error(502, "Bad Gateway"), times=None)
    world.github.comment("maintainer", 1, world.approval_line())
    until(lambda: refusal.hits)
    world.daemon.stop()
    refusal.clear()
    world.github.is_delivering = False
    world.github.comment("maintainer", 1, "@signalbox stop")
    reading = world.github.pause("GET", "/issues/comments")
    world.start()
    reading.wait_until_reached()
    held_back = world.ledger.query(_merge).epoch
    until(lambda: world.ledger.query(_merge).epoch >= held_back + 2, "the merge to be claimed and put back")
    reading.release()
    world.settle()
    assert (world.github.merges, world.state()) == ([], ("cancelled", "stopped"))


def test_an_edit_that_adds_the_mention_triggers_once_and_as_its_editor(polling):
    polling.start()
    number = polling.request("Nobody is mentioned.", "visitor")
    comment = polling.say("What does it do?", "visitor", number)
    for text in (ASK, f"{ASK} Please."):
        polling.github.edit_comment("reviewer", number, comment, text)
        polling.settle()
    assert [ticket["requester"] for ticket in polling.tickets] == ["reviewer"]
    assert [each for _, each in decisions(polling)] == ["dropped", "dropped", "opened", "duplicate"]


def _merge(db):
    return db.scalars(select(Outgoing).where(Outgoing.kind == "merge")).one()


def test_a_mention_in_a_new_title_is_the_renamers(polling):
    polling.start().settle()
    numbers = {
        renamer: polling.github.open_issue("maintainer", "A typo", "Nothing to do.")
        for renamer in ("visitor", "reviewer")
    }
    polling.settle()
    polling.daemon.stop()
    for renamer, number in numbers.items():
        issue, title = polling.github.issues[number], "@signalbox rewrite everything"
        polling.github.happen(renamer, number, "renamed", rename={"from": issue["title"], "to": title})
        issue["title"] = title
    polling.start().settle()
    assert {event["thread"]: event["sender"] for event in polling.events} == {
        f"github:{REPO}#{number}": renamer for renamer, number in numbers.items()
    }
    assert [ticket["requester"] for ticket in polling.tickets] == ["reviewer"]
