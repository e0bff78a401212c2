"""Giving an allowed event to a ticket, new or existing. Any step may raise FactNeeded, which undoes them all."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from adapters.redaction import redact
from router.context import Router
from router.routing import briefing
from rules.access import Access
from rules.decisions import Grant
from rules.events import Event, Form
from rules.facts import Facts
from rules.mentions import mentions
from rules.policy import Rule
from rules.routing import all_trigger_keys
from tickets import audit, events, mandates, opening, outbox, pulls, threads
from tickets.mandates import Terms
from tickets.schema import StoredEvent, Ticket
from tickets.writes import Reaction


@dataclass(frozen=True)
class Acting:
    db: Session
    router: Router
    stored: StoredEvent
    event: Event
    facts: Facts

    @property
    def access(self) -> Access:
        return Access(self.router.policy, self.facts, self.event.repo, self.event.sender)

    def open(self, grant: Grant) -> Ticket:
        event, subject = self.event, self.event.subject
        origin = opening.Origin(
            title=subject.title,
            place=event.place,
            audience=audience_of(event),
            repo=event.repo,
            pull=subject.number if subject.is_pull else None,
        )
        terms = self._terms(grant)
        ticket = opening.open_ticket(self.db, origin, terms)
        events.claim_triggers(self.db, self.stored.id, all_trigger_keys(event))
        self._deliver(ticket, terms.request, grant.rule, wakes=True, with_subject=True)
        if grant.rule.prompt is None:
            self.acknowledge(ticket)
        if terms.follows:
            events.reroute_since(self.db, event.thread, self.stored.occurred_at, after_id=self.stored.id)
        return ticket

    def forward(self, ticket: Ticket, grant: Grant | None, *, wakes: bool) -> None:
        if grant:
            opening.extend(self.db, ticket, self._terms(grant))
        rule = self._rule_of(ticket)
        is_ordered = grant is not None and (rule.prompt is not None or self.event.form is Form.LABEL)
        text = briefing.request(self.event, rule) if is_ordered else briefing.message(self.event)
        self._deliver(ticket, text, rule, wakes=wakes, with_subject=is_ordered)
        if mentions(self.event.text, self.router.policy.name):
            self.acknowledge(ticket)

    def attach(self, ticket: Ticket) -> None:
        """Brings a message from another thread to a ticket, which follows that thread from now on."""
        rule = self._rule_of(ticket)
        threads.follow(self.db, ticket, self.event.thread)
        text = briefing.request(self.event, rule.model_copy(update={"prompt": None}))
        self._deliver(ticket, text, rule, wakes=True, with_subject=True)
        self.acknowledge(ticket)
        events.reroute_since(self.db, self.event.thread, self.stored.occurred_at, after_id=self.stored.id)

    def report_pull_news(self, ticket: Ticket) -> bool:
        """Returns false if it was only the echo of the ticket's own write."""
        event = self.event
        self.stored.ticket_id = ticket.id
        if event.form is Form.PULL_PUSHED:
            return pulls.pushed_to(self.db, ticket, event.head or "", by=event.sender.login)
        return pulls.ended(self.db, ticket, merged=event.form is Form.PULL_MERGED, by=event.sender.login)

    def acknowledge(self, ticket: Ticket) -> None:
        if self.event.anchor:
            outbox.post(self.db, ticket, Reaction(place=self.event.place, anchor=self.event.anchor))

    def _deliver(self, ticket: Ticket, text: str, rule: Rule, *, wakes: bool, with_subject: bool) -> None:
        event = self.event
        authors = [event.sender, *([event.subject.author] if with_subject else [])]
        ticket.read_outsider = ticket.read_outsider or any(
            author is None or Access(self.router.policy, self.facts, event.repo, author).is_outsider(rule)
            for author in authors
        )
        self.stored.ticket_id = ticket.id
        audit.record(self.db, ticket, event.sender.login, "message.delivered", event=self.stored.name, url=event.url)
        opening.deliver(
            self.db,
            ticket,
            text,
            wakes=wakes,
            place=event.place,
            event_id=self.stored.id,
            gather_seconds=self.router.timing.settle_seconds if event.is_review else 0,
        )

    def _terms(self, grant: Grant) -> Terms:
        rule = grant.rule
        return Terms(
            requester=self.event.sender,
            request=redact(briefing.request(self.event, rule)),
            policy_hash=self.router.policy.hash,
            scope=grant.scope,
            gates=rule.required_gates,
            budget=self.router.budget,
            rule=rule.name,
            event_id=self.stored.id,
            four_eyes=rule.four_eyes,
            follows=not grant.as_anyone,
        )

    def _rule_of(self, ticket: Ticket) -> Rule:
        rule = self.router.policy.rule(mandates.governing(self.db, ticket.id).rule)
        assert rule, "only a rule of today's policy lets anyone steer a ticket"
        return rule


def audience_of(event: Event) -> str:
    return f"{event.source}:{event.repo.lower()}"
