"""Verdicts on what nobody asked for: CI results, and schedules that fall due."""

from rules.access import Access
from rules.decisions import Decision, Grant, Situation, Verdict
from rules.events import Event
from rules.facts import OnDefaultBranch, known
from rules.matching import explain_miss, first_match
from rules.policy import Action, Policy


def on_check(event: Event, policy: Policy, situation: Situation) -> Verdict:
    if situation.tickets:
        owner = situation.tickets[0]
        return Verdict(Decision.FORWARDED, "a CI result for the ticket's commit", owner.rule, tickets=(owner.id,))
    if not event.breaks_default_branch:
        return Verdict(Decision.DROPPED, "a CI result for a commit that no ticket owns")
    grant = first_match(event, policy.rules, Access(policy, situation.facts, event.repo, event.sender))
    if grant is None:
        return Verdict(Decision.DROPPED, explain_miss(event, policy.rules, policy.name))
    name = grant.rule.name
    if grant.rule.action is Action.DROP:
        return Verdict(Decision.DROPPED, f'rule "{name}" drops it', name)
    # A check names its branch but not whose branch that is, and most forks have a "main" too.
    if known(situation.facts, OnDefaultBranch(event.repo or "", event.head or "")) != "yes":
        return Verdict(Decision.DROPPED, "a CI result for a commit that is not on the default branch", name)
    if earlier := situation.under_way.get(name):
        return Verdict(Decision.DROPPED, f"the default branch is red, and {earlier} is already on it", name)
    return Verdict(Decision.OPENED, f'the default branch is red, so rule "{name}" opens a ticket', name, grant=grant)


def on_due(event: Event, policy: Policy) -> Verdict:
    schedule = next((each for each in policy.schedules if each.name == event.sender.id), None)
    if schedule is None or schedule.repo != event.repo:
        return Verdict(Decision.DROPPED, "its schedule has since been removed, or moved to another repository")
    grant = Grant(schedule.rule, schedule.scope, repos=(schedule.repo,) if schedule.repo else ())
    return Verdict(Decision.OPENED, f'schedule "{schedule.name}" is due', schedule.name, grant=grant)
