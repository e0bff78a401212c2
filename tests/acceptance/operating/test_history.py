"""The funnel, `why`, `backtest` and `audit` over what a real daemon did."""

import csv
import io
import json
import shutil
from collections import Counter
from contextlib import closing

import pytest

from router.explain.backtest import backtest
from router.explain.why import explain
from signalbox.config.model import load_config
from tests.acceptance.operating.week import RULES, busy_week
from tests.support.builders.ledger import add_missing_rows
from tests.support.fakes.slack_workspace import GENERAL
from tests.support.harnesses.routing import forget_routings, moves
from tests.support.rig.world import REPO, as_toml
from tickets.db import database
from tickets.db.ledger import Ledger
from tickets.reports import funnel

__all__ = ["busy_week"]

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]  # the first test waits for the whole history

SITE = f"https://github.example.com/{REPO}"


def proposal(world, rule_name=None, **changes):
    rules = [each | changes if each["name"] == rule_name else each for each in RULES]
    file = world.folder / "new.toml"
    file.write_text("".join(f"{key} = {as_toml(value)}\n" for key, value in (world.config | {"rules": rules}).items()))
    return file


def run_backtest(world, *rule_name, ledger=None, **changes):
    proposed = load_config(proposal(world, *rule_name, **changes))
    return backtest(ledger or world.ledger, proposed, load_config(world.folder / "signalbox.toml"))


def why(world, asked, ledger=None):
    return (ledger or world.ledger).query(explain, asked, load_config(world.folder / "signalbox.toml"))


def comment(world, mark):
    return why(world, f"{SITE}/issues/1#issuecomment-{world.marks[mark]['id']}")["events"][0]


def issue(world, mark, ledger=None):
    return why(world, f"{SITE}/issues/{world.marks[mark]}", ledger)["events"][0]


def permalink(message):
    thread = f"?thread_ts={message['thread_ts']}&cid={GENERAL}" if "thread_ts" in message else ""
    return f"https://acme.slack.com/archives/{GENERAL}/p{message['ts'].replace('.', '')}{thread}"


def test_the_funnels_counts_add_up_to_the_events_received(busy_week):
    report, events = busy_week.ledger.query(funnel.count).report(), busy_week.events
    assert report["received"] == len(events) == sum(report[stage] for stage in funnel.STAGES)
    assert {stage: report[stage] for stage in funnel.STAGES if report[stage]} == Counter(e["decision"] for e in events)
    assert [stage for stage in funnel.STAGES if not report[stage]] == ["pending"]
    assert sum(report["observed"].values()) == sum(each["observed"] for each in events) > 0
    assert sum(day["received"] for day in report["days"]) == len(events)


def test_a_backtest_of_the_current_policy_changes_nothing(busy_week):
    reasons = "\n".join(each["reason"] for each in busy_week.events)
    for kind in ("is due", "branch is red", "CI result for T-1", "5 turns", "limit of 1", "refused", "kept as context"):
        assert kind in reasons
    before = list(_dump(busy_week))
    result = run_backtest(busy_week)
    assert (result.changes, result.undecidable, result.approximate, result.under_earlier_policy) == ([], 0, 0, 0)
    assert result.replayed > 40

    done = busy_week.cli("backtest", "signalbox.toml", "--json", "--since", "3d")
    assert (done.returncode, json.loads(done.stdout)) == (0, [])
    assert f"No decision changes, among {result.replayed} events." in done.stderr
    assert list(_dump(busy_week)) == before


def _dump(world):
    with closing(world.ledger.engine.raw_connection()) as connection:
        yield from connection.driver_connection.iterdump()


def test_a_changed_policy_finds_exactly_what_changes(busy_week):
    world = busy_week
    capped, ignored, answered = (issue(world, mark)["id"] for mark in ("capped", "ignored", "answered"))
    assert moves(run_backtest(world, "public", per_sender_per_day=2)) == [(capped, "dropped", "opened")]
    assert moves(run_backtest(world, "questions", action="open")) == [
        (ignored, "triage", "opened"),
        (answered, "triage", "opened"),
    ]
    [refused] = run_backtest(world, "maintainers", approvers=["maintainer", "reviewer"]).changes
    assert (refused["id"], refused["was"]["may_decide"], refused["may_decide"]) == (
        comment(world, "refused")["id"],
        False,
        True,
    )
    going_live = run_backtest(world, "trial", mode="live")
    assert (going_live.changes, going_live.would_go_live) == ([], 1)

    printed = world.cli("backtest", proposal(world, "questions", action="open")).stdout
    assert "2 decisions would change" in printed
    assert 'triage  opened    rule "questions" opens a ticket' in printed


def test_why_names_the_rule_the_condition_and_what_followed(busy_week):
    opened = why(busy_week, f"{SITE}/issues/1")["events"][0]
    tried = [(each["rule"], each["condition"]) for each in opened["rules"]]
    failed = [("barred", "senders"), ("red", "events"), ("trial", "text"), ("questions", "text"), ("bots", "senders")]
    assert tried == [*failed, ("maintainers", None)]
    assert [(gate["gate"], gate["decided_by"]) for gate in opened["followed"]["gates"]] == [
        ("plan", "maintainer"),
        ("change", "maintainer"),
    ]
    assert {"gate_request", "push", "pull_request", "reply"} <= {each["kind"] for each in opened["followed"]["writes"]}

    stranger = comment(busy_week, "stranger")
    assert (stranger["decision"], stranger["nearest_miss"]["condition"]) == ("dropped", "mention")
    assert "visitor had no say over it" in stranger["notes"][-1]
    assert comment(busy_week, "barred")["rules"][-1]["action"] == "drop"
    assert "is not an approver" in comment(busy_week, "refused")["followed"]["writes"][0]["text"]
    assert "only observed" in issue(busy_week, "observed")["notes"][0]


def test_why_tells_what_triage_said(busy_week):
    ignored, answered, handed_back = (issue(busy_week, mark) for mark in ("ignored", "answered", "handed_back"))
    assert [(each["action"], each["reason"]) for each in ignored["triage"]] == [("ignore", "Only a greeting.")]
    assert ignored["followed"]["writes"] == []
    assert [each["text"] for each in answered["followed"]["writes"]] == ["Nothing is running."]
    assert (handed_back["ruling"]["decision"], handed_back["decision"]) == ("opened", "answered")
    assert handed_back["triage"][0]["handed_back"] == "Only a status question."


def test_why_finds_slack_messages_inline_comments_and_empty_reviews(busy_week):
    marks = busy_week.marks
    assert [each["decision"] for each in why(busy_week, permalink(marks["slack"]))["events"]] == ["opened", "duplicate"]
    assert why(busy_week, permalink(marks["slack_reply"]))["events"][0]["text"] == "Keep it short."
    guest = why(busy_week, permalink(marks["guest"]))["events"][0]
    assert (guest["nearest_miss"]["rule"], guest["nearest_miss"]["wants"]) == ("slack", ["slack:members"])
    assert "guest" in guest["facts"].values()
    inline = next(body for name, body in busy_week.github.deliveries if name == "pull_request_review_comment")
    assert why(busy_week, f"{SITE}/pull/2/files#r{inline['comment']['id']}")["events"][0]["ticket"] == "T-1"
    review = why(busy_week, f"{SITE}/pull/2#pullrequestreview-{inline['comment']['pull_request_review_id']}")
    assert "an empty review" in review["summary"]


def test_events_of_the_last_release_are_explained_and_backtested_as_approximate(busy_week, tmp_path):
    with closing(busy_week.ledger.engine.raw_connection()) as connection:
        connection.driver_connection.execute("PRAGMA wal_checkpoint(FULL)")
    copy = shutil.copy(busy_week.folder / ".signalbox" / "ledger.db", tmp_path)
    with closing(Ledger(database.connect(f"sqlite:///{copy}"))) as old:
        old.commit(forget_routings)
        old.commit(add_missing_rows)
        assert all(why(busy_week, each["id"], old)["found"] for each in busy_week.events)
        ignored = issue(busy_week, "ignored", old)
        assert (ignored["rules"][-1]["rule"], ignored["triage"][0]["reason"]) == ("questions", "Only a greeting.")
        assert "the rules are today's" in ignored["notes"][0]

        same = run_backtest(busy_week, ledger=old)
        assert (same.changes, same.approximate) == ([], same.replayed)
        changed = run_backtest(busy_week, "questions", ledger=old, action="open")
        assert moves(changed) == moves(run_backtest(busy_week, "questions", action="open"))
        assert all(each["is_approximate"] for each in changed.changes)


def test_the_commands_print_for_people_and_fail_clearly(busy_week):
    printed = busy_week.cli("why", f"<{permalink(busy_week.marks['guest'])}>").stdout
    assert "nearest miss  its senders do not include U0GUEST00 (the rule has: slack:members)" in printed
    assert printed.count("Rules, in order") == 1 and "is the same message, delivered as app_mention" in printed
    missing = busy_week.cli("why", "https://github.com/other/repo/issues/3#issuecomment-987654")
    assert (missing.returncode, "Nothing at all has arrived from other/repo" in missing.stdout) == (1, True)
    rows = list(csv.DictReader(io.StringIO(busy_week.cli("audit", "T-1", "--csv").stdout)))
    assert {row["record"] for row in rows} == {"event", "mandate", "gate", "change", "write", "usage", "entry"}
    change = next(row for row in rows if (row["record"], row["what"]) == ("gate", "change"))
    assert (change["actor"], '+echo "Hello' in json.loads(change["details"])["content"]["diff"]) == ("maintainer", True)
