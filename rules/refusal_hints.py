"""What a teammate in Slack is told when they address Signalbox and no rule allows it."""

from dataclasses import dataclass

from rules.access import Access
from rules.decisions import Situation
from rules.events import Event, Exposure, Form
from rules.matching import first_match, unmet_condition
from rules.policy import Action, Policy, Rule
from rules.routing import is_observed
from rules.sources import SLACK
from rules.text.mentions import mentions

_MAX_NAMES = 3
_OTHER_KIND = "none of my rules covers this kind of request"
# By the condition that a rule failed on, the nearest miss first.
_WHY = {
    None: "you are not among the people who may ask me here",
    "text": _OTHER_KIND,
    "labels": _OTHER_KIND,
    "channels": "I am not set up to take requests {here}",
    "events": _OTHER_KIND,
}


@dataclass(frozen=True)
class Hint:
    rule: str | None  # the nearest, whose mode decides whether it may be sent
    text: str


def could_earn_hint(event: Event, name: str) -> bool:
    """The conditions that cost no look-up."""
    if event.source != SLACK or event.is_aside or event.sender.is_bot or event.has_our_marker:
        return False
    is_new = event.form is Form.MESSAGE or not mentions(event.text_before or "", name)
    return is_new and mentions(event.text, name)


def hint_for(event: Event, policy: Policy, situation: Situation) -> Hint | None:
    """For a dropped event that `could_earn_hint`. May raise FactNeeded."""
    access = Access(policy, situation.facts, None, event.sender)
    condition, nearest = _nearest_miss(event, policy)
    rule = nearest.name if nearest else None
    if is_observed(event, rule, policy, situation.live_since) or not access.is_workspace_member:
        return None
    if first_match(event, policy.rules, access) or _is_barred(event, access):
        return None
    why = _WHY[condition].format(here="in DMs" if event.exposure is Exposure.DIRECT else "in this channel")
    whom = policy.contact or _people_of(nearest, access) or "whoever runs Signalbox for this workspace"
    return Hint(rule, f"I did nothing, because {why}. To change that, ask {whom}. I will not repeat this here.")


def _nearest_miss(event: Event, policy: Policy) -> tuple[str | None, Rule | None]:
    allowing = (rule for rule in policy.rules if rule.action is not Action.DROP)
    misses = [(unmet_condition(event, rule, policy.name), rule) for rule in allowing]
    return next((miss for condition in _WHY for miss in misses if miss[0] == condition), ("channels", None))


def _is_barred(event: Event, access: Access) -> bool:
    """A drop rule that names repositories is no match for a Slack message, but it is meant to be as silent."""
    bars = [rule for rule in access.policy.rules if rule.action is Action.DROP]
    return any(
        first_match(event.model_copy(update={"repo": repo}), bars, access.within(repo))
        for repo in access.policy.known_repos
    )


def _people_of(rule: Rule | None, access: Access) -> str:
    """Those under [people] whom the rule names, by account or by group."""
    entries = {entry.lower() for entry in rule.named_senders} if rule else set()
    names = [
        name
        for name, person in access.policy.people.items()
        for own in [(person.github or "", f"{SLACK}:{person.slack}", *(f"group:{each}" for each in person.groups))]
        if person.slack != access.actor.login and entries & set(map(str.lower, own))
    ]
    return " or ".join(names[:_MAX_NAMES])
