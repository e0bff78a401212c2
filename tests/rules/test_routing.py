import pytest

from rules.facts import FactNeeded
from rules.protected import protected_paths
from rules.scope import Scope
from tests.support.builders.values import comment, ticket, verdict


@pytest.mark.parametrize(
    ("rule", "event", "opens"),
    [
        ({}, comment(login="MEMBER"), True),
        ({"repos": ["ACME/*"]}, comment(repo="Acme/API"), True),
        ({"repos": ["acme/*"]}, comment(repo="acme-evil/api"), False),
        ({"events": ["issues.*"]}, comment(), False),
        ({"events": ["issue_comment.*"]}, comment(), True),
        ({"mention": True}, comment("hello"), False),
        ({"labels": ["BUG", "docs"]}, comment(), True),
        ({"labels": ["docs"]}, comment(), False),
        ({"text": "(?i)HELLO$"}, comment(), True),
        ({"text": "^hello"}, comment(), False),
        ({"senders": ["group:team"]}, comment(), True),
        ({"senders": ["group:team"]}, comment(login="release-manager"), False),
        ({"senders": ["anyone"]}, comment(login="visitor"), True),
        ({"senders": ["anyone"]}, comment(login="helper[bot]"), False),
        ({"senders": ["helper[bot]"]}, comment(login="helper[bot]"), True),
        *(({key: []}, comment(), False) for key in ("senders", "repos", "events", "labels")),
    ],
)
def test_every_condition_given_must_hold(rule, event, opens):
    assert verdict(event, rule).decision == ("opened" if opens else "dropped")


@pytest.mark.parametrize(
    ("role", "opens"),
    [("admin", True), ("maintain", True), ("write", True), ("triage", False), ("none", False), ("odd", False)],
)
def test_a_permission_covers_those_above_it(role, opens):
    assert (verdict(comment(), {"senders": ["permission:write"]}, permission=role).decision == "opened") is opens


def test_a_fact_is_asked_for_only_once_the_cheap_conditions_hold():
    rule = {"senders": ["permission:write"], "mention": True}
    assert verdict(comment("no mention"), rule).decision == "dropped"
    with pytest.raises(FactNeeded, match="member's permission on acme/api"):
        verdict(comment(), rule)


def test_the_first_match_wins():
    decided = verdict(comment(), {"senders": ["other"]}, {"action": "drop"}, {})
    assert (decided.decision, decided.rule) == ("dropped", "r1")


def test_a_miss_names_the_nearest_rule_and_its_condition():
    reason = verdict(comment(login="visitor"), {"events": ["issues.*"]}, {}).reason
    assert reason == 'no rule matched; the nearest is "r1", but its senders do not include visitor'


@pytest.mark.parametrize(("mode", "rule_mode", "observed"), [("observe", "live", False), ("live", "observe", True)])
def test_a_rule_may_set_its_own_mode(mode, rule_mode, observed):
    assert verdict(comment(), {"mode": rule_mode}, mode=mode).observed is observed


def test_a_drop_rule_above_the_tickets_rule_bars_follow_ups_and_commands():
    rules = ({"senders": ["barred"], "action": "drop"}, {"senders": ["barred", "member"]})
    for text in ("@signalbox do this", "@signalbox approve"):
        assert verdict(comment(text, "barred"), *rules, tickets=(ticket("r1"),)).decision == "dropped"


def test_someone_who_may_only_approve_reopens_a_ticket_only_to_get_an_answer():
    rule = {"scope": "deploy", "approvers": ["approver"]}
    decided = verdict(comment(login="approver"), rule, tickets=(ticket(is_done=True, scope=Scope.DEPLOY),))
    assert (decided.decision, decided.grant.scope) == ("forwarded", "answer")


def test_a_requester_whom_the_policy_no_longer_allows_can_only_stop():
    decisions = [
        verdict(comment(f"@signalbox {words}"), {"senders": ["other"]}, tickets=(ticket(),)).decision
        for words in ("carry on", "resume", "stop")
    ]
    assert decisions == ["dropped", "dropped", "command"]


def test_a_stopped_ticket_follows_nothing_so_a_new_request_opens_another():
    assert verdict(comment(), {}, tickets=(ticket(follows=False),)).decision == "opened"


def test_protected_paths():
    protected = [".github/workflows/ci.yml", ".GitHub", "docs/CODEOWNERS", "pkg/agents.MD", "x/SKILL.md", "GUIDE.md"]
    assert protected_paths([*protected, "src/github/ci.yml", "README.md"], also=["GUIDE.md"]) == protected
