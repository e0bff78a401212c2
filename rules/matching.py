"""Testing an event against the rules, first match wins."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from rules.access import Access
from rules.events import Event
from rules.mentions import mentions
from rules.policy import ANYONE, Rule


@dataclass(frozen=True)
class Match:
    rule: Rule
    as_anyone: bool


def first_match(event: Event, rules: Iterable[Rule], access: Access) -> Match | None:
    for rule in rules:
        if unmet_condition(event, rule, access.policy.name):
            continue
        if access.may_ask(rule):
            return Match(rule, as_anyone=False)
        if ANYONE in rule.senders and not event.sender.is_bot:
            return Match(rule, as_anyone=True)
    return None


def explain_miss(event: Event, rules: Iterable[Rule], name: str) -> str:
    """Why no rule matched, by the rule that came closest."""
    misses = [(unmet_condition(event, rule, name) or "senders", rule) for rule in rules]
    if not misses:
        return "no rule matched: the policy has no rules"
    condition, rule = max(misses, key=lambda miss: list(_EXPLANATIONS).index(miss[0]))
    why = _EXPLANATIONS[condition].format(event=event, name=name)
    return f'no rule matched; the nearest is "{rule.name}", but {why}'


# In the order that conditions are tested, so a later one means a nearer miss.
_EXPLANATIONS = {
    "source": "it is for another source",
    "events": "its events do not include {event.kind}",
    "repos": "its repos do not include {event.repo}",
    "mention": "it needs a mention of @{name}",
    "labels": "it needs one of its labels",
    "text": "the text does not match its pattern",
    "senders": "its senders do not include {event.sender.login}",
}


def covers_repo(rule: Rule, repo: str) -> bool:
    return rule.repos is None or any(fnmatchcase(repo.lower(), pattern.lower()) for pattern in rule.repos)


def unmet_condition(event: Event, rule: Rule, name: str) -> str | None:
    """The first condition that fails, among those that need no look-up."""
    kinds = (event.kind, event.created_as or event.kind)
    labels = {label.lower() for label in ([event.label] if event.label else event.subject.labels)}
    if rule.source not in (None, event.source):
        return "source"
    if rule.events is not None and not any(fnmatchcase(kind, each) for kind in kinds for each in rule.events):
        return "events"
    if not covers_repo(rule, event.repo):
        return "repos"
    if rule.mention and not mentions(event.text, name):
        return "mention"
    if rule.labels is not None and not labels & {label.lower() for label in rule.labels}:
        return "labels"
    if rule.text is not None and not re.search(rule.text, event.text):
        return "text"
    return None
