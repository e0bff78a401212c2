"""Generated events. The real rules decide each one, and it is stored as routing would store it."""

import random
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import insert
from sqlalchemy.orm import Session

from bench.ledger.team import MAINTAINERS, OWN_LOGIN, PUBLIC_REPOS
from rules.decisions import Decision, Situation, Verdict
from rules.events import Actor, Event, Exposure, Form, Place, Subject
from rules.facts import MEMBER, FactNeeded, OwnLogin, SlackMembership
from rules.policy import Policy
from rules.routing import decide
from rules.sources import GITHUB, SLACK
from rules.stored_verdict import StoredVerdict
from tickets.intake import policies
from tickets.models.tables import Base, NamedGate, Routing, StoredEvent

_PAYLOAD_BYTES = {GITHUB: 8000, SLACK: 1000}
_WORDS = "the a cache retry parser fails after timeout when config build index slow query user token returns empty"


class Rows:
    """Gathers rows, and inserts them in bulk."""

    def __init__(self) -> None:
        self._waiting: dict[type[Base], list[dict[str, Any]]] = defaultdict(list)
        self.counts: dict[type[Base], int] = defaultdict(int)

    def add(self, table: type[Base], **values: Any) -> int:
        """Returns the row's id, if its table has one."""
        self.counts[table] += 1
        self._waiting[table].append(values | ({"id": self.counts[table]} if "id" in table.__table__.c else {}))
        return self.counts[table]

    def store(self, db: Session) -> None:
        order = [table.name for table in Base.metadata.sorted_tables]
        for table in sorted(self._waiting, key=lambda each: order.index(each.__tablename__)):
            db.execute(insert(table), self._waiting.pop(table), execution_options={"render_nulls": True})


class Traffic:
    def __init__(self, policy: Policy, start: datetime) -> None:
        self.rows = Rows()
        self.chance = random.Random(1)
        self.now = start
        self.policy = policy
        self._key = policies.key_of(policy)

    def prose(self, words: int) -> str:
        return " ".join(self.chance.choices(_WORDS.split(), k=words)).capitalize() + "."

    def message(self, thread: str, login: str, text: str) -> Event:
        number, place = self.rows.counts[StoredEvent] + 1, Place(thread=thread)
        name = place.audience.partition(":")[2]
        fields: dict[str, Any] = {"kind": "message", "key": thread, "exposure": Exposure.TEAM}
        if place.source == GITHUB:
            issue = thread.partition("#")[2] or "0"
            fields = {
                "kind": "issue_comment.created",
                "key": f"{GITHUB}:1:issue_comment:{number}",
                "repo": name,
                "exposure": Exposure.PUBLIC if name in PUBLIC_REPOS else Exposure.TEAM,
                "subject": Subject(number=int(issue), title=self.prose(6), body=self.prose(80)),
                "url": f"https://github.com/{name}/issues/{issue}#issuecomment-{number}",
            }
        sender = Actor(source=place.source, id=login, login=login, is_bot=login == OWN_LOGIN)
        said = {"sender": sender, "text": text, "has_our_marker": sender.is_bot}
        return Event(source=place.source, form=Form.MESSAGE, occurred_at=self.now, place=place, **said | fields)

    def route(
        self,
        event: Event,
        situation: Situation | None = None,
        ticket_id: int | None = None,
        gate: NamedGate | None = None,
    ) -> int:
        situation = situation or Situation()
        facts: dict[str, str] = {}
        while True:
            try:
                verdict = decide(event, self.policy, replace(situation, facts=facts))
                break
            except FactNeeded as need:
                role = "write" if event.sender.login in MAINTAINERS else "read"
                facts[need.fact.key] = {OwnLogin: OWN_LOGIN, SlackMembership: MEMBER}.get(type(need.fact), role)
        ruling = StoredVerdict.of(verdict)
        if verdict.decision is Decision.TRIAGE:
            verdict = replace(verdict, decision=Decision.IGNORED, reason="triage: Nothing is wanted.")
        number = self._store(event.source, event.kind, verdict, event, facts, ticket_id)
        judged = {"policy": self._key, "situation": situation, "ruling": ruling, "gate": gate}
        self.rows.add(Routing, event_id=number, at=self.now, **judged)
        return number

    def unused_delivery(self) -> None:
        verdict = Verdict(Decision.DROPPED, "Signalbox does not act on check_run.created events")
        self._store(GITHUB, "check_run.created", verdict, None, None, None)

    def _store(
        self,
        source: str,
        kind: str,
        verdict: Verdict,
        event: Event | None,
        facts: dict[str, str] | None,
        ticket_id: int | None,
    ) -> int:
        self.now += timedelta(seconds=1)
        return self.rows.add(
            StoredEvent,
            source=source,
            delivery_id=f"{self.chance.getrandbits(128):032x}",
            kind=kind,
            key=event and event.key,
            thread=event and event.thread,
            sender=event and event.sender.login,
            sender_is_bot=bool(event and event.sender.is_bot),
            payload=b" " * _PAYLOAD_BYTES[source],
            content=event,
            decision=verdict.decision,
            reason=verdict.reason,
            rule=verdict.rule,
            ticket_id=ticket_id,
            facts=facts,
            **dict.fromkeys(("occurred_at", "received_at", "due_at"), self.now),
        )
