"""An event against each rule in turn, with the condition that failed."""

from dataclasses import dataclass

from rules.access import Access
from rules.events import Event
from rules.facts import FactNeeded, Facts
from rules.matching import explain_unmet, first_match, nearness, unmet_condition
from rules.policy import Action, Policy, Rule


@dataclass(frozen=True)
class RuleCheck:
    rule: Rule
    condition: str | None  # the rule's key that failed; none if it matched
    why: str
    is_undecided: bool = False  # the condition depends on a fact that was never looked up

    @property
    def matched(self) -> bool:
        return self.condition is None


def check_rules(event: Event, policy: Policy, facts: Facts) -> list[RuleCheck]:
    """Up to the first rule that matches, since no later one is tried."""
    access = Access(policy, facts, event.repo, event.sender)
    tried: list[RuleCheck] = []
    for rule in policy.rules:
        bars = [each.rule for each in tried if each.rule.action is Action.DROP]
        tried.append(_try(event, rule, bars, access))
        if tried[-1].matched:
            break
    return tried


def nearest_miss(tried: list[RuleCheck]) -> RuleCheck | None:
    if any(each.matched for each in tried):
        return None
    return max(tried, key=lambda each: nearness(each.rule, each.condition or ""), default=None)


def _try(event: Event, rule: Rule, bars: list[Rule], access: Access) -> RuleCheck:
    name = access.policy.name
    if condition := unmet_condition(event, rule, name):
        return RuleCheck(rule, condition, explain_unmet(condition, event, name))
    if event.repo is None and rule.action is Action.DROP and rule.repos is not None:
        return RuleCheck(rule, "repos", "it only closes its repos to its senders, and drops no message in Slack")
    try:
        if first_match(event, [*bars, rule], access):
            return RuleCheck(rule, None, "every condition holds")
    except FactNeeded as need:
        return RuleCheck(rule, "senders", f"it depends on {need.fact}, which was never looked up", is_undecided=True)
    if bars and _matches_unbarred(event, rule, access):
        return RuleCheck(rule, "repos", f"a drop rule above it closes its repos to {event.sender.login}")
    return RuleCheck(rule, "senders", explain_unmet("senders", event, name))


def _matches_unbarred(event: Event, rule: Rule, access: Access) -> bool:
    try:
        return first_match(event, [rule], access) is not None
    except FactNeeded:
        return True  # only a bar can have kept routing from needing this
