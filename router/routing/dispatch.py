"""Giving an allowed event to a ticket, new or existing. Any step may raise FactNeeded, which undoes them all."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.orm import Session

from adapters.redaction import redact
from router.dependencies import RouterDeps
from router.github.marker import was_marked
from router.messages.posts import to_type
from router.routing.background import OWN, SUBJECT, Background, may_show_images
from router.routing.briefing import Briefing, title_of
from router.routing.outsiders import is_outsider
from router.routing.pending_stops import as_remark, named_sender, shown_in
from router.routing.thread_so_far import ThreadSoFar, given_otherwise, has_missed_talk
from rules.access import Access
from rules.decisions import Grant
from rules.events import Actor, Event, Exposure, Form, Place
from rules.facts import BackgroundOf, ExposureOf, Facts, TeamAmong, known
from rules.matching import first_match, is_job_for
from rules.policy import Action, Rule
from rules.routing import all_trigger_keys
from rules.scope import GateName
from rules.sources import GITHUB, is_chat
from rules.text.mentions import mentions
from tickets.approval import gates, remarks, requesters
from tickets.core import audit, lifecycle, mandates, opening
from tickets.core.mandates import MandateTerms
from tickets.delivery import outbox
from tickets.intake import events, subscriptions
from tickets.models.states import TicketState
from tickets.models.tables import Gate, StoredEvent, Ticket
from tickets.models.writes import Notice, Reaction, Say, Whisper
from tickets.pulls import updates

_CI = Actor(source="ci", id="ci", login="ci")


@dataclass(frozen=True)
class RoutingContext:
    db: Session
    router: RouterDeps
    stored: StoredEvent
    event: Event
    facts: Facts

    def access(self, repo: str | None = None) -> Access:
        return Access(self.router.policy, self.facts, self.event.repo or repo, self.event.sender)

    def look_up_for(self, grant: Grant, repo: str | None) -> tuple[Briefing, ThreadSoFar]:
        """Comes first, because on PostgreSQL a ticket that is undone for want of a fact still uses up its number."""
        self._is_from_outside(repo, grant.rule, with_subject=True)
        briefing = self._briefing(self.event, None, with_subject=True, with_thread=True)
        return briefing, self._thread(briefing, grant.rule, repo)

    def open(self, grant: Grant, repo: str | None, *, is_first: bool = True) -> Ticket:
        """The event is recorded against its first ticket, and only that one acknowledges it."""
        recorded = self.stored.ticket_id
        event, subject = self.event, self.event.subject
        pull = subject.number if subject and subject.is_pull else None
        briefing, thread = self.look_up_for(grant, repo)
        terms = self._terms(grant, briefing)
        origin = opening.NewTicket(title_of(event, self.router.policy.name), event.place, self._exposure(), repo, pull)
        ticket = opening.open_ticket(self.db, origin, terms)
        events.claim_triggers(self.db, self.stored.id, all_trigger_keys(event))
        self._deliver(ticket, terms.request, briefing, grant.rule, wakes=True, with_subject=True)
        thread.deliver(self.db, ticket, self.stored)
        if not is_first:
            self.stored.ticket_id = recorded
            return ticket
        if grant.rule.prompt is None:
            self.acknowledge(ticket)
        if terms.follows:
            self._reroute_what_followed()
        return ticket

    def forward(self, ticket: Ticket, grant: Grant | None, *, wakes: bool) -> None:
        event, name = self.event, self.router.policy.name
        rule, is_mentioned = grant.rule if grant else self._rule_of(ticket), mentions(event.text, name)
        is_ordered = grant is not None and (self._prompt_of(rule) is not None or event.form is Form.LABEL)
        is_ordered = is_ordered or (wakes and is_job_for(event, rule, name))
        # Even if it is late and came with the thread, where it was only data: it may follow up an earlier request.
        self._follow_up(ticket, grant, rule, wakes=wakes, is_ordered=is_ordered)
        self.note_remark(ticket)
        was_overtaken = self._was_overtaken(ticket)
        if is_mentioned or is_ordered or was_overtaken:
            requesters.add(self.db, ticket, self.event.sender, is_requester=was_overtaken)
        if is_mentioned:
            self.acknowledge(ticket)
            self._say_if_parked(ticket)
            if self.stored.occurred_at <= ticket.created_at:  # a later request may have overtaken it
                self._reroute_what_followed()

    def attach(self, ticket: Ticket) -> None:
        """Brings a message from another thread to a ticket, which follows that thread from now on."""
        rule = self._rule_of(ticket)
        briefing = self._briefing(self.event, ticket, with_subject=True, with_thread=True)
        subscriptions.follow(self.db, ticket, self.event.thread)
        self._deliver(ticket, briefing.request(None), briefing, rule, wakes=True, with_subject=True)
        self._thread(briefing, rule, ticket.repo).deliver(self.db, ticket, self.stored)
        self.note_remark(ticket)
        requesters.add(self.db, ticket, self.event.sender)
        self.acknowledge(ticket)
        if self.event.place.audience != ticket.audience and not (ticket.source == GITHUB and ticket.could_leak):
            self.tell(f"Passed to {ticket.name}. Its requests stay in its own thread, whose readers may see this.")
        self._say_if_parked(ticket)
        self._reroute_what_followed()

    def pass_on(self, ticket: Ticket, remark: str, *, wakes: bool) -> None:
        """What a message said beside its command."""
        briefing = self._briefing(self.event.model_copy(update={"text": remark}), ticket, with_discussion=False)
        self._note_exposure(ticket)
        place = self.event.place if self.event.place.is_thread and not self.event.is_aside else None
        wakes = wakes and ticket.state is not TicketState.DONE  # reopening takes a mandate
        images = briefing.background.images_of(OWN)
        opening.deliver(self.db, ticket, briefing.message(), wakes=wakes, amends=True, place=place, images=images)

    def note_remark(self, ticket: Ticket) -> None:
        """So that whoever approves next has seen the message."""
        event = self.event
        if not (text := as_remark(event)):
            return
        plan = self._plan_approved_since(ticket)
        remarks.add(
            self.db,
            ticket,
            named_sender(event, self.router.policy),
            text,
            said_at=event.occurred_at,
            thread=shown_in(event),
            is_private=is_chat(event.source) and self._exposure().is_confidential,
            approves_pull=event.approves_pull,
            spares=event.sender.login if event.in_review else None,  # their review itself may have approved
            overtaken_by=plan,
            gather_seconds=self.router.timing.settle_seconds if event.is_review else 0,
        )
        if plan and gates.ask_again(self.db, ticket, plan, self.router.timing):
            lifecycle.settle(self.db, ticket)

    def report_pull_news(self, ticket: Ticket) -> bool:
        """Returns false if it was only the echo of the ticket's own write."""
        event = self.event
        self.stored.ticket_id = ticket.id
        if event.form is Form.PULL_PUSHED:
            return updates.pushed_to(self.db, ticket, event.head or "", by=event.sender.login)
        return updates.ended(self.db, ticket, merged=event.form is Form.PULL_MERGED, by=event.sender.login)

    def acknowledge(self, ticket: Ticket) -> None:
        if self.event.anchor:
            outbox.post(self.db, ticket, Reaction(place=self.event.place, anchor=self.event.anchor))

    def tell(self, text: str, repos: Iterable[str | None] = ()) -> None:
        """Signalbox's own answer to the sender, as openly as they spoke. `repos` are those that it tells of."""
        event = self.event
        whisper = Whisper(place=event.place, account=event.sender.id, text=text)
        notice = Notice(place=event.place, text=text, repos=tuple(filter(None, repos)))
        outbox.post_without_ticket(self.db, self.stored.rule, whisper if event.is_aside else notice)

    def say(self, text: str) -> None:
        outbox.post_without_ticket(self.db, self.stored.rule, Say(place=self.event.place, text=text))

    def ask_which_repo(self, grant: Grant) -> None:
        names = " or ".join(f"`{repo}`" for repo in grant.repos) or "Write it as `owner/name`."
        if self.event.answer:
            self.tell("I still cannot tell which repository you mean, so nothing is started. Ask again, and name it.")
        else:
            self.tell(f"Which repository is this for? {names}", grant.repos)
            self.stored.awaits_answer = True

    def _follow_up(self, ticket: Ticket, grant: Grant | None, rule: Rule, *, wakes: bool, is_ordered: bool) -> None:
        event = self.event
        is_mentioned = mentions(event.text, self.router.policy.name)
        # A new request can refer to what the rules kept from the ticket, and so can a mention under a bot's finding.
        is_behind = is_mentioned and grant is not None and has_missed_talk(self.db, ticket, event)
        since = ticket.created_at.replace(microsecond=0) if is_behind else None
        briefing = self._briefing(
            event, ticket, with_subject=is_ordered, with_thread=is_behind, with_discussion=is_mentioned, since=since
        )
        thread = self._thread(briefing, rule, ticket.repo)
        if grant:
            opening.extend(self.db, ticket, self._terms(grant, briefing))
        text = briefing.request(self._prompt_of(rule)) if is_ordered else briefing.message()
        self._deliver(ticket, text, briefing, rule, wakes=wakes, with_subject=is_ordered)
        thread.deliver(self.db, ticket, self.stored)

    def _plan_approved_since(self, ticket: Ticket) -> Gate | None:
        """A plan has no write that could wait for a late message. It can be taken back until a change is proposed."""
        approval = audit.latest(self.db, ticket.id, "gate.approved", "gate.requested", "gate.waived")
        if not (approval and approval.action == "gate.approved" and approval.details["gate"] == GateName.PLAN):
            return None
        via = approval.details["via"]
        if via.startswith("E-") and (command := self.db.get(StoredEvent, int(via[2:]))):
            is_older = _written_at(self.stored) < _written_at(command)
        else:
            is_older = self.stored.occurred_at < approval.at.replace(microsecond=0)
        is_missed = is_older and approval.actor != self.event.sender.login
        return gates.latest(self.db, ticket.id, GateName.PLAN) if is_missed else None

    def _was_overtaken(self, ticket: Ticket) -> bool:
        """Whether it is a request that could have opened the ticket, had another not been acted on first."""
        first = mandates.history(self.db, ticket.id)[0].event_id
        opener = self.db.get(StoredEvent, first) if first else None
        if opener is None or opener.thread != self.event.thread:
            return False
        # Triage chooses one message of a burst, and the rest were there before the ticket too.
        was_there = self.stored.received_at <= ticket.created_at
        if not (was_there or _written_at(self.stored) < _written_at(opener)):
            return False
        there = self.event.model_copy(update={"repo": self.event.repo or ticket.repo})
        match = first_match(there, self.router.policy.rules, self.access())
        return match is not None and match.rule.action is not Action.DROP

    def _reroute_what_followed(self) -> None:
        # Nothing in a thread is older than its opening, whichever arrived first.
        after_id = 0 if self.event.kind.endswith(".opened") else self.stored.id
        events.reroute_since(self.db, self.event.thread, self.stored.occurred_at, after_id=after_id)

    def _say_if_parked(self, ticket: Ticket) -> None:
        if ticket.state is TicketState.PARKED:
            resume = to_type(f"@{self.router.policy.name} resume", self.event.source)
            news = f"{ticket.name} is parked ({ticket.reason}), so it has not read this yet."
            self.tell(f"{news} To carry on, reply: {resume}")

    def _briefing(
        self,
        event: Event,
        ticket: Ticket | None,
        *,
        with_subject: bool = False,
        with_thread: bool = False,
        with_discussion: bool = True,
        since: datetime | None = None,
    ) -> Briefing:
        """Most messages have no image and no thread before them, and cost no look-up."""
        source = self.router.sources.get(event.source)
        has_thread = event.place.source == event.source and source is not None and source.has_thread_before(event)
        with_discussion = with_discussion and has_thread and event.is_inline_reply
        asked = BackgroundOf(event, with_subject, with_thread and has_thread, with_discussion, since)
        if asked.with_thread or asked.with_discussion:
            given = given_otherwise(self.db, ticket, self.stored, event)
            asked = replace(asked, reader=ticket.id if ticket else None, except_for=given)
        elif source is None or not may_show_images(asked):
            return Briefing(event, self.router.policy, self.facts, Background())
        return Briefing(event, self.router.policy, self.facts, Background.model_validate_json(known(self.facts, asked)))

    def _thread(self, briefing: Briefing, rule: Rule, repo: str | None) -> ThreadSoFar:
        background = briefing.background
        authors = TeamAmong(background.authors, rule.name, self.event.repo or repo)
        team = known(self.facts, authors).split() if authors.actors else ()
        return ThreadSoFar(self.event, self.router.policy, background, frozenset(team))

    def _deliver(
        self, ticket: Ticket, text: str, briefing: Briefing, rule: Rule, *, wakes: bool, with_subject: bool
    ) -> None:
        event = self.event
        ticket.read_outsider = ticket.read_outsider or self._is_from_outside(
            ticket.repo, rule, with_subject=with_subject
        )
        self._note_exposure(ticket)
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
            images=briefing.background.images_of(OWN, SUBJECT),
        )

    def _is_from_outside(self, ticket_repo: str | None, rule: Rule, *, with_subject: bool) -> bool:
        event = self.event
        if event.form in (Form.CHECK, Form.DUE):
            return False
        if event.source == GITHUB and event.edited_at:
            return True  # others can edit a comment, and polling does not say who did
        if is_chat(event.source) and event.context:
            return True  # a forwarded message can be anybody's
        if with_subject and event.subject and was_marked(event.subject.body):
            return True  # a worker wrote it, perhaps after an outsider, though a personal token signs it as its owner
        authors = [event.sender, event.author or event.sender]
        about = [event.subject.author] if with_subject and event.subject else []
        policy, repo = self.router.policy, event.repo or ticket_repo
        return any(
            author is None or is_outsider(Access(policy, self.facts, repo, author), rule)
            for author in (*authors, *about)
        )

    def _note_exposure(self, ticket: Ticket) -> None:
        place: Place = self.event.place
        if place.source == GITHUB:
            ticket.repo_is_public = self._exposure() is Exposure.PUBLIC
        elif is_chat(self.event.source) and _lacks_private_thread(ticket) and self._exposure().is_confidential:
            ticket.private_thread = place.thread
            audit.record(self.db, ticket, self.event.sender.login, "ticket.confided_in", thread=place.thread)

    def _exposure(self) -> Exposure:
        event = self.event
        stated = event.exposure if event.place.source == event.source else None
        return stated or Exposure(known(self.facts, ExposureOf(event.place.audience)))

    def _terms(self, grant: Grant, briefing: Briefing) -> MandateTerms:
        rule = grant.rule
        return MandateTerms(
            requester=_CI if self.event.form is Form.CHECK else self.event.sender,
            request=redact(briefing.request(self._prompt_of(rule))),
            policy_hash=self.router.policy.hash,
            scope=grant.scope,
            gates=rule.required_gates,
            budget=self.router.budgets.ticket,
            rule=rule.name,
            event_id=self.stored.id,
            four_eyes=rule.four_eyes,
            follows=not grant.as_anyone,
            writes=rule.writes,
            is_quiet=rule.is_automation and self._prompt_of(rule) is not None and not rule.mention,
        )

    def _prompt_of(self, rule: Rule) -> str | None:
        """A person who answers a report or a review is asking something, and not ordering it again."""
        is_scheduled = any(schedule.name == rule.name for schedule in self.router.policy.schedules)
        if is_scheduled:
            return rule.prompt if self.event.form is Form.DUE else None
        is_talk = rule.is_automation and not is_job_for(self.event, rule, self.router.policy.name)
        return None if is_talk else rule.prompt

    def _rule_of(self, ticket: Ticket) -> Rule:
        rule = self.router.policy.rule(mandates.governing(self.db, ticket.id).rule)
        assert rule, "only a rule of today's policy lets anyone steer a ticket"
        return rule


def _written_at(stored: StoredEvent) -> tuple[datetime, bool, int, str]:
    """GitHub dates in whole seconds. Within one, a thread's opening comes first, and keys end in rising ids."""
    key = stored.key or ""
    return stored.occurred_at, not stored.kind.endswith(".opened"), len(key), key


def _lacks_private_thread(ticket: Ticket) -> bool:
    """A private tool's result confides in a ticket's own thread, which may be in a public channel."""
    return ticket.private_thread is None or (
        ticket.private_thread == ticket.thread and not ticket.exposure.is_confidential
    )
