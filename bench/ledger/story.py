"""One generated ticket, from its request to where it stands, with the rows that the daemon would have written."""

import json
from collections.abc import Sequence
from typing import Any

from adapters.llm.messages import Input, Message, Reply, ToolCall, ToolResult
from bench.ledger.team import CHANNELS, MAINTAINERS, OWN_LOGIN
from bench.ledger.traffic import Traffic
from rules.decisions import Situation, ThreadTicket
from rules.events import Actor, Form, Place
from rules.scope import GateName, Scope
from tickets.intake.subscriptions import commit_thread
from tickets.memory.tables import Fact
from tickets.models.records import ChangeContent, GateContent, PlanContent
from tickets.models.settings import Budget
from tickets.models.states import GateState, Parked, TicketState, Waiting, WriteState
from tickets.models.tables import (
    AuditEntry,
    Base,
    Change,
    Gate,
    InboxMessage,
    Mandate,
    ModelCall,
    NamedGate,
    Outgoing,
    Run,
    Step,
    Subscription,
    Ticket,
)
from tickets.models.writes import GateRequest, OpenPull, Push, Receipt, Say, Write


class Story:
    """Of five tickets, one is a question in Slack, and four are changes on GitHub that pass two gates."""

    def __init__(self, traffic: Traffic, number: int, state: TicketState, repos: Sequence[str]) -> None:
        self._traffic, self._id, self._state = traffic, number, state
        chance, self._is_change = traffic.chance, number % 5 != 1 or state is TicketState.WAITING
        self._repo = chance.choice(repos) if self._is_change else None
        in_slack = f"slack:{chance.choice(CHANNELS)}:{traffic.now.timestamp():.6f}"
        self._place = Place(thread=f"github:{self._repo}#{number}" if self._repo else in_slack)
        self._login = chance.choice(MAINTAINERS) if self._repo else f"U{chance.randrange(30):08}"
        self._rule, self._scope = ("maintainers", Scope.CHANGE) if self._repo else ("slack", Scope.ANSWER)
        self._steps = 0

    def tell(self, commands: int) -> None:
        self._open()
        if self._is_change:
            self._gate(PlanContent(text=self._traffic.prose(120)), is_pending=False)
        for _ in range(commands):
            self._run_command()
        if self._is_change:
            self._gate(self._change(), is_pending=self._state is TicketState.WAITING)
        if self._state is TicketState.DONE:
            self._finish()

    def _open(self) -> None:
        traffic, place = self._traffic, self._place
        event = traffic.message(place.thread, self._login, f"@signalbox please fix this. {traffic.prose(40)}")
        event_id = traffic.route(event, ticket_id=self._id)
        if not self._repo:
            traffic.route(event.model_copy(update={"kind": "app_mention"}), Situation(first_seen_as=f"E-{event_id}"))
        reason = {TicketState.WAITING: Waiting.GATE, TicketState.PARKED: Parked.BUDGET}.get(self._state)
        where = {"source": place.source, "thread": place.thread, "audience": place.audience, "reply_to": place}
        times = {"created_at": traffic.now, "updated_at": traffic.now}
        about = {"title": traffic.prose(7), "exposure": event.exposure, "repo": self._repo}
        traffic.rows.add(Ticket, state=self._state, reason=reason, detail=reason, **where, **times, **about)
        traffic.rows.add(Subscription, thread=place.thread, ticket_id=self._id)
        self._add(Run, role="lead")
        self._add(InboxMessage, seq=1, text=event.text, wakes=True, event_id=event_id, is_read=True, step=1)
        terms = {"rule": self._rule, "scope": self._scope, "gates": self._scope.gates, "budget": Budget()}
        asked = {"event_id": event_id, "requester": event.sender, "request": event.text, "repo": self._repo}
        self._add(Mandate, policy_hash=traffic.policy.hash, four_eyes=False, follows=True, **terms, **asked)
        self._audit(self._login, "ticket.opened", thread=place.thread)
        self._audit(self._login, "mandate.added", rule=self._rule, scope=self._scope, event=f"E-{event_id}")
        self._step(Input(text=event.text))

    def _run_command(self) -> None:
        call = ToolCall(id=f"c{self._steps}", name="shell", arguments=json.dumps({"command": "make test"}))
        self._step(Reply(calls=(call,)))
        self._step(ToolResult(call_id=call.id, name="shell", text="\n".join([self._traffic.prose(10)] * 15)))

    def _change(self) -> ChangeContent:
        prose, commit = self._traffic.prose, f"{self._id:040x}"
        hunk = "@@ -1,20 +1,20 @@\n" + f"-{prose(8)}\n" * 20 + f"+{prose(8)}\n" * 20
        diff = "".join(f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n{hunk}" for name in ("a.py", "b.py"))
        words = {"title": prose(6), "body": prose(50)}
        number = self._add(Change, base=commit, tree=commit, bundle=bytes(2000), stat="2 files", diff=diff, **words)
        git = dict.fromkeys(("parent", "tree", "commit"), commit) | {"branch": f"signalbox/t-{self._id}"}
        author = {"author_name": "Signalbox", "author_email": "signalbox@example.com", "timestamp": 0}
        rest = {"change_id": number, "repo": self._repo, "base_branch": "main", "message": "Fix", "is_first": True}
        return ChangeContent.model_validate(words | git | author | rest)

    def _gate(self, content: GateContent, *, is_pending: bool) -> None:
        traffic, name = self._traffic, GateName(content.gate)
        digest = f"{traffic.chance.getrandbits(48):012x}"
        gate_id = traffic.rows.add(
            Gate,
            ticket_id=self._id,
            name=name,
            state=GateState.PENDING if is_pending else GateState.APPROVED,
            content=content,
            nonce=digest,
            digest=digest,
            thread=self._place.thread,
            posted_at=traffic.now,
            requested_at=traffic.now,
            decided_by=None if is_pending else self._login,
        )
        self._audit("router", "gate.requested", gate=name, digest=digest)
        self._post(GateRequest(place=self._place), gate_id)
        if not is_pending:
            approval = traffic.message(self._place.thread, self._login, f"@signalbox approve {digest}")
            via = traffic.route(approval, self._situation, self._id, NamedGate(ticket_id=self._id, name=name))
            self._audit(self._login, "gate.approved", gate=name, digest=digest, via=f"E-{via}")

    def _finish(self) -> None:
        traffic = self._traffic
        if self._repo:
            for write in (Push(), OpenPull()):
                self._write(write, f"repo:T-{self._id}:git", traffic.rows.counts[Gate], None)
            check = traffic.message(commit_thread(self._repo, f"{self._id:040x}"), self._login, "CI reported success")
            result = {"kind": "check_run.completed", "form": Form.CHECK, "subject": None}
            traffic.route(check.model_copy(update=result), self._situation, self._id)
        self._step(Reply(text=(text := traffic.prose(60))))
        self._post(Say(place=self._place, text=text), None)
        self._audit("router", "ticket.done")
        fact = {"name": f"F-{self._id:08x}", "text": traffic.prose(15), "confidence": 0.7, "learned_at": traffic.now}
        traffic.rows.add(Fact, repo=self._repo, audience=self._place.audience, sources=(f"T-{self._id}",), **fact)

    @property
    def _situation(self) -> Situation:
        people = frozenset({f"{self._place.source}:{self._login}", Actor.alias_of(self._place.source, self._login)})
        return Situation(tickets=(ThreadTicket(self._id, self._rule, self._scope, people, True, repo=self._repo),))

    def _post(self, write: Write, gate_id: int | None) -> None:
        text = self._traffic.prose(60)
        self._write(write, self._place.thread, gate_id, text)
        self._traffic.route(self._traffic.message(self._place.thread, OWN_LOGIN, text), self._situation)

    def _write(self, write: Write, destination: str, gate_id: int | None, text: str | None) -> None:
        sent = {"state": WriteState.SENT, "receipt": Receipt(ref="1"), "text": text, "destination": destination}
        self._add(Outgoing, gate_id=gate_id, rule=self._rule, kind=write.kind, write=write, **sent)

    def _step(self, message: Message) -> None:
        self._steps += 1
        self._traffic.rows.add(Step, run_id=self._id, seq=self._steps, message=message, created_at=self._traffic.now)
        if isinstance(message, Reply):
            tokens = {"input_tokens": 900 * self._steps, "output_tokens": 150, "cached_tokens": 700 * self._steps}
            payer = {"repo": self._repo, "requester": Actor.alias_of(self._place.source, self._login)}
            self._add(ModelCall, purpose="step", model="some-model", usd=0.004, **tokens, **payer)

    def _audit(self, actor: str, action: str, **details: str) -> None:
        entry = {"at": self._traffic.now, "actor": actor, "action": action, "details": details}
        self._traffic.rows.add(AuditEntry, ticket_id=self._id, **entry)

    def _add(self, table: type[Base], **values: Any) -> int:
        return self._traffic.rows.add(table, ticket_id=self._id, created_at=self._traffic.now, **values)
