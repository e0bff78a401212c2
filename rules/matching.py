"""Testing an event against the rules, first match wins."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

import regex

from rules.access import Access
from rules.decisions import Grant
from rules.events import CI_FAILED, Event, Exposure, Form
from rules.policy import Action, Rule
from rules.repositories import candidates, covers_repo
from rules.scope import Scope
from rules.sources import SLACK
from rules.text.long_texts import text_parser
from rules.text.mentions import may_mention, mentions
from rules.validation import ANY_DM, ANYONE

_PATTERN_SECONDS = 0.25
"""Messages: one search for a rule's `text` pattern. After that, only a `drop` rule matches."""


def first_match(event: Event, rules: Iterable[Rule], access: Access) -> Grant | None:
    bars: list[Rule] = []
    for rule in rules:
        if unmet_condition(event, rule, access.policy.name):
            continue
        if event.repo is None and rule.action is Action.DROP and rule.repos is not None:
            bars.append(rule)  # it closes those repositories to the sender, and not all of Slack
        elif grant := _grant(event, rule, access, bars):
            return grant
    return None


def could_match(event: Event, rules: Iterable[Rule], access: Access) -> bool:
    """Whether the event's text is worth parsing: some rule may match, if the text is what that rule needs."""
    name = access.policy.name
    return any(
        not unmet_condition(event, rule, name, unread=True) and _grant(event, rule, access, []) for rule in rules
    )


def _grant(event: Event, rule: Rule, access: Access, bars: list[Rule]) -> Grant | None:
    meant = [event.repo] if event.repo else candidates(event, rule, access.policy)
    repos = [
        repo for repo in meant if not (bars and first_match(event.model_copy(update={"repo": repo}), bars, access))
    ]
    if meant and not repos:
        return None
    scope = rule.scope if repos or rule.repos else Scope.ANSWER
    if event.form is Form.CHECK:
        # A red branch is a fact, whoever pushed. The senders are then the people who steer the ticket.
        return Grant(rule, scope, repos=tuple(repos)) if rule.senders else None
    usable = tuple(repo for repo in repos if access.within(repo).may_ask(rule))
    if usable or (not repos and access.may_ask(rule)):
        return Grant(rule, scope, repos=usable)
    if ANYONE in rule.senders and access.is_anyone:
        return Grant(rule, scope, as_anyone=True, repos=tuple(repos))
    return None


def explain_miss(event: Event, rules: Iterable[Rule], name: str, *, unread: bool = False) -> str:
    """Why no rule matched, by the rule that came closest."""
    misses = [(unmet_condition(event, rule, name, unread=unread) or "senders", rule) for rule in rules]
    if not misses:
        return "no rule matched: the policy has no rules"
    condition, rule = max(misses, key=lambda miss: nearness(miss[1], miss[0]))
    return f'no rule matched; the nearest is "{rule.name}", but {explain_unmet(condition, event, name)}'


def nearness(rule: Rule, condition: str) -> tuple[bool, int]:
    """Meeting a drop rule would have helped nobody, so any other rule is nearer."""
    return rule.action is not Action.DROP, list(_EXPLANATIONS).index(condition)


def explain_unmet(condition: str, event: Event, name: str) -> str:
    return _EXPLANATIONS[condition].format(event=event, name=name, channel=event.place.audience.partition(":")[2])


# In the order that conditions are tested, so a later one means a nearer miss.
_EXPLANATIONS = {
    "source": "it is for another source",
    "events": "its events do not include {event.kind}",
    "repos": "its repos do not include {event.repo}",
    "channels": "its channels do not include {channel}",
    "mention": "it needs a mention of @{name}",
    "labels": "it needs one of its labels",
    "text": "the text does not match its pattern",
    "senders": "its senders do not include {event.sender.login}",
}


def unmet_condition(event: Event, rule: Rule, name: str, *, unread: bool = False) -> str | None:
    """The first condition that fails, among those that need no look-up or, if `unread`, no parsing either."""
    # An issue's own text can talk a worker into a label, so ours may bar work and never grant it.
    ignored = () if rule.action is Action.DROP else event.own_labels
    on_subject = [label for label in event.subject.labels if label.lower() not in ignored] if event.subject else []
    labels = {label.lower() for label in ([event.label] if event.label else on_subject)}
    if not rule.applies_to(event.source):
        return "source"
    if not _has_kind(event, rule, name):
        return "events"
    if event.repo and not covers_repo(rule, event.repo):
        return "repos"
    if rule.channels is not None and not _channel_names(event) & set(rule.channels):
        return "channels"
    if rule.mention and not (may_mention if unread else mentions)(event.text, name):
        return "mention"
    if rule.labels is not None and not labels & {label.lower() for label in rule.labels}:
        return "labels"
    if not unread and not fits_pattern(event.text, rule):
        return "text"
    return None


def fits_pattern(text: str, rule: Rule) -> bool:
    """In doubt nothing is allowed: a drop rule matches, and no other."""
    is_found = rule.text is None or _search(text, rule.text)
    return rule.action is Action.DROP if is_found is None else is_found


@text_parser
def _search(text: str, pattern: str) -> bool | None:
    """None if it takes too long: an ordinary pattern, such as `.*a.*b`, can take minutes on a text made for it."""
    try:
        return regex.search(pattern, text, timeout=_PATTERN_SECONDS) is not None
    except TimeoutError:
        return None


def is_job_for(event: Event, rule: Rule | None, name: str) -> bool:
    """Whether the event is of the kind that sets this rule's automation going."""
    return rule is not None and rule.is_automation and unmet_condition(event, rule, name) is None


def _has_kind(event: Event, rule: Rule, name: str) -> bool:
    if rule.events is None or (event.form is Form.CHECK and rule.events == ("*",)):
        return event.form is not Form.CHECK  # a rule for people's requests must not also answer CI
    kinds = {event.kind, event.created_as or event.kind}
    if event.form is Form.CHECK:
        kinds.add(CI_FAILED)
    elif event.source == SLACK:
        # One post arrives under both names or under either, so neither may depend on which came.
        kinds |= {"message", *(["app_mention"] if mentions(event.text, name) else [])}
    return any(fnmatchcase(kind, pattern) for kind in kinds for pattern in rule.events)


def _channel_names(event: Event) -> set[str]:
    return {event.place.audience.partition(":")[2], *([ANY_DM] if event.exposure is Exposure.DIRECT else [])}
