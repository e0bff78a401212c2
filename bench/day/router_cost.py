"""What triage cost on a day, and what it would have cost if more of the day's messages had gone to it."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from bench.day.team import SETTLE_SECONDS, Team
from bench.day.workload import Kind
from router.messages import posts
from router.routing.triage_prompt import INSTRUCTIONS, Candidate, question
from router.routing.visibility import visible_tickets
from rules.access import Access
from rules.decisions import Decision, Grant
from rules.events import Event, Form
from rules.policy import Policy
from signalbox.config.model import load_config
from tests.support.rig.world import REPO
from tickets.models.tables import Routing, StoredEvent

_SETTLING = timedelta(seconds=SETTLE_SECONDS)


@dataclass(frozen=True)
class Prompts:
    """The size in bytes of each call's instructions and question."""

    sent: list[int]  # as the fake model received them
    rebuilt: list[int]  # the same calls, built as the next two are, which shows how true those are
    with_follow_ups: list[int]
    with_every_message: list[int]


def prompts_of(team: Team) -> Prompts:
    sent = [_size(*(each["content"] for each in call["messages"])) for call in team.world.model.triage_requests]
    prompts: Prompts = team.world.ledger.query(_rebuild, team, sent)
    return prompts


def _rebuild(db: Session, team: Team, sent: list[int]) -> Prompts:
    policy = load_config(team.world.folder / "signalbox.toml")
    kinds = {posted["ts"]: message.kind for message, posted in team.posted.items()}
    # Without the second delivery of each mention, and the echoes of the daemon's own writes.
    by_key: dict[str, StoredEvent] = {}
    for stored in db.scalars(select(StoredEvent).where(StoredEvent.decision != Decision.DUPLICATE)):
        if (event := stored.content) and (event.form is Form.CHECK or event.anchor in kinds):
            by_key.setdefault(event.key, stored)
    every = list(by_key.values())
    assert len(every) == len(team.day.messages), f"the ledger holds {len(every)} of the day's messages"
    triaged_ids = {routing.event_id for routing in db.scalars(select(Routing)) if routing.triage}
    triaged = [each for each in every if each.id in triaged_ids]
    follow_ups = [each for each in every if kinds.get(_event(each).anchor) is Kind.FOLLOW_UP]

    def sizes(events: Collection[StoredEvent]) -> list[int]:
        return [_prompt_size(db, policy, burst) for burst in _bursts(events)]

    return Prompts(sent, sizes(triaged), sizes({*triaged, *follow_ups}), sizes(every))


def _bursts(events: Collection[StoredEvent]) -> list[list[StoredEvent]]:
    """As in the router, a thread's messages share a call if they arrive while the first one settles."""
    bursts: list[list[StoredEvent]] = []
    for stored in sorted(events, key=lambda each: (_event(each).thread, each.received_at)):
        first = bursts[-1][0] if bursts else None
        if first and first.thread == stored.thread and stored.received_at - first.received_at <= _SETTLING:
            bursts[-1].append(stored)
        else:
            bursts.append([stored])
    return bursts


def _prompt_size(db: Session, policy: Policy, burst: list[StoredEvent]) -> int:
    """It lists the tickets that existed by then, in the state that they ended in."""
    first = _event(burst[0])
    visible = visible_tickets(db, first, Access(policy, {}, first.repo, first.sender), privately=False)
    lines = [posts.ticket_line(each, first.place) for each in visible if each.created_at < burst[0].received_at]
    rule = policy.rules[0]
    candidates = [Candidate(each.id, _event(each), Grant(rule, rule.scope, repos=(REPO,)), ()) for each in burst]
    return _size(INSTRUCTIONS.format(name=policy.name), question(candidates, lines))


def _event(stored: StoredEvent) -> Event:
    assert stored.content
    return stored.content


def _size(*texts: str) -> int:
    return sum(len(text.encode()) for text in texts)
