"""Deciding stored events again under one policy, oldest first."""

import re
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from router.explain.history import History, PastEvent
from rules.access import Access
from rules.decisions import Decision, Situation, Verdict
from rules.events import Event
from rules.facts import Fact, FactNeeded, OwnLogin, OwnWrite
from rules.policy import Policy
from rules.routing import all_trigger_keys, decide, trigger_keys
from rules.sources import SLACK
from rules.stored_verdict import UNHEARD, StoredVerdict
from rules.text.commands import Verb
from rules.text.mentions import mention_pattern
from tickets.intake import policies

_CAP_PERIOD = timedelta(days=1)


@dataclass(frozen=True)
class Outcome:
    ruling: StoredVerdict | None  # none if a fact that it depends on was never looked up for any event
    may_decide: bool | None = None  # of an approval or a rejection: whether its sender has the right
    missing: Fact | None = None  # was not looked up for this event, so the ruling is at best likely
    going_by: str | None = None  # the other event whose look-up the ruling borrows

    @property
    def effect(self) -> tuple[object, ...]:
        return (self.ruling and self.ruling.effect, self.may_decide)


class Replay:
    """Follows a changed decision through to later duplicates and daily caps, but not through to tickets."""

    def __init__(self, policy: Policy, history: History, names: Mapping[str, str]) -> None:
        self.policy = policy
        self.key = policies.key_of(policy)
        self._history = history
        self._names = names  # what the agent was called, by policy
        self._claimed: dict[str, str] = {}  # triggers that only this policy claims, and for which event
        self._released: set[str] = set()  # events that claimed a trigger, and that this policy does not hear
        self._recounted: dict[str, deque[tuple[PastEvent, str, int]]] = defaultdict(
            deque
        )  # by sender: rule, and +1 or -1

    def outcome(self, past: PastEvent, *, trusting_record: bool = False) -> Outcome:
        event = self._as_addressed(past)
        situation = self._situation(past, event)
        if trusting_record and past.policy == self.key and situation is past.situation and past.gate is None:
            return Outcome(past.ruling)
        outcome = self._decide(past, event, situation)
        if outcome.ruling:
            self._carry_forward(past, event, outcome.ruling)
        return outcome

    def _decide(self, past: PastEvent, event: Event, situation: Situation) -> Outcome:
        missing: Fact | None = None
        going_by = None
        while True:
            try:
                verdict = decide(event, self.policy, situation)
                if situation.first_seen_as and verdict.decision not in UNHEARD:
                    verdict = Verdict(Decision.DUPLICATE, f"the same trigger as {situation.first_seen_as}")
                return Outcome(StoredVerdict.of(verdict), self._may_decide(past, situation, verdict), missing, going_by)
            except FactNeeded as need:
                value, known_from = self._history.last_known.get(need.fact.key, (None, None))
                if isinstance(need.fact, OwnWrite):  # no other event's will do, and the outbox still tells
                    value = self._history.own_write(event)
                elif isinstance(need.fact, OwnLogin):  # the same for every event
                    value = event.recipient if value is None else value
                    missing = missing or (need.fact if value is None else None)
                elif value is None:
                    return Outcome(None, missing=need.fact)
                elif going_by is None:
                    missing, going_by = need.fact, known_from
                situation = replace(situation, facts={**situation.facts, need.fact.key: value or ""})

    def _may_decide(self, past: PastEvent, situation: Situation, verdict: Verdict) -> bool | None:
        gate, event = past.gate, past.event
        ticket = next((each for each in situation.tickets if gate and each.id == gate.ticket_id), None)
        if gate is None or ticket is None or verdict.command is None:
            return None
        rule = self.policy.rule(ticket.rule)
        access = Access(self.policy, situation.facts, event.repo or ticket.repo, event.sender)
        if rule is None or not access.may_approve(rule, gate.name):
            return False
        return not (rule.four_eyes and verdict.command.verb is Verb.APPROVE and access.identities & ticket.requesters)

    def _as_addressed(self, past: PastEvent) -> Event:
        """People in Slack mention an id, which was stored as the name of that day."""
        event, called = past.event, self._names.get(past.policy, self.policy.name)
        if event.source != SLACK or called == self.policy.name:
            return event
        texts = {name: text for name in ("text", "text_before") if (text := getattr(event, name))}
        now = f"@{self.policy.name}"
        return event.model_copy(update={name: re.sub(mention_pattern(called), now, texts[name]) for name in texts})

    def _situation(self, past: PastEvent, event: Event) -> Situation:
        situation = past.situation
        first = None if situation.first_seen_as in self._released else situation.first_seen_as
        if first is None and any(key in self._claimed for key in all_trigger_keys(event)):
            first = self._claimed.get(trigger_keys(event, self.policy.name)[0])
        if first != situation.first_seen_as:
            situation = replace(situation, first_seen_as=first)
        recounted = self._recounted.get(event.sender.login)
        while recounted and recounted[0][0].received_at <= past.received_at - _CAP_PERIOD:
            recounted.popleft()
        if recounted:
            allowed = dict(situation.allowed_today)
            for _, rule, step in recounted:
                allowed[rule] = allowed.get(rule, 0) + step
            situation = replace(situation, allowed_today=allowed)
        return situation

    def _carry_forward(self, past: PastEvent, event: Event, ruling: StoredVerdict) -> None:
        was_heard, is_heard = past.ruling.decision not in UNHEARD, ruling.decision not in UNHEARD
        if was_heard and not is_heard:
            self._released.add(past.name)
        elif is_heard and ruling.decision is not past.ruling.decision:
            opens = ruling.decision is Decision.OPENED
            for key in all_trigger_keys(event) if opens else trigger_keys(event, self.policy.name):
                self._claimed.setdefault(key, past.name)
        before, after = past.ruling.rule if was_heard else None, ruling.rule if is_heard else None
        for rule, step in ((before, -1), (after, 1)) if before != after else ():
            if rule:
                self._recounted[event.sender.login].append((past, rule, step))
