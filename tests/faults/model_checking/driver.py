"""How each thing is done to the real ledger, and checked against what is expected as it happens."""

import re
from datetime import timedelta
from itertools import count

from sqlalchemy import select

from adapters import clock
from adapters.llm.messages import Completion, Input, Reply, ToolCall, Usage
from router.jobs.handler import finish_job
from router.routing import ordering
from rules.events import Exposure, Subject
from rules.scope import GateName
from tests.faults.model_checking.expected import STAGES, Leases, Message, Request
from tests.faults.model_checking.outside import Outside
from tests.support.builders import ledger as builders
from tickets.approval import approvals, gates
from tickets.db.ledger import Refusal
from tickets.intake import events
from tickets.models.settings import Timing
from tickets.models.states import JobKind
from tickets.models.tables import Gate, Job, Ticket
from tickets.models.writes import Merge, Push, Say
from tickets.queue import jobs, leases, pause
from tickets.queue.leases import LeaseLost
from tickets.runs import transcript, turns
from tickets.runs.goals import Goal
from tickets.runs.snapshots import NewSnapshot
from worker.journal.base import TurnClock
from worker.journal.lead import LeadJournal
from worker.tools.outcome import Outcome

TIMING = Timing(settle_seconds=0)
LEASE = TIMING.lease_seconds
ALL = 1_000  # a limit that leaves the order of claims no say
_NO_FILES = NewSnapshot(edits=None, refusal=None, scratch=None, mounts=())


class Driver:
    def __init__(self, ledger, set_clock, seen):
        super().__init__()
        self.router, self.routing, self.required = None, None, ()  # until the machine has drawn its policy
        self.ledger, self.set_clock, self.seen = ledger, set_clock, seen
        self.outside = Outside(TIMING.send_seconds)
        self.leases = Leases(LEASE)
        self.threads, self.deliveries = [], []
        self.routers, self.workers, self.senders = [], [], []
        self.roles = {"maintainer": "maintain", "reviewer": "write", "visitor": "read"}
        self.is_paused = False
        self._numbers = count(1)

    def _rows(self, *columns):
        return self.ledger.query(lambda db: db.execute(select(*columns)).all())

    def _state(self, thread):
        return dict(self._rows(Ticket.id, Ticket.state)).get(thread.ticket_id)

    def _thread_of(self, ticket_id):
        return next(each for each in self.threads if each.ticket_id == ticket_id)

    def _claimed(self, claim, *args):
        claimed = sorted(self.ledger.commit(claim, *args), key=lambda lease: lease.id)
        for lease in claimed:
            assert not self.is_paused, "work was claimed during a pause"
            self.leases.grant(lease, clock.now())
        return claimed

    def _give_back(self, lease):
        self.ledger.commit(leases.give_back, lease)
        self.leases.end(lease)

    def _set_paused(self, is_paused):
        if is_paused != self.is_paused:
            self.ledger.commit(pause.begin if is_paused else pause.end, by="maintainer")
        self.is_paused = is_paused

    def _write(self, thread, sender, verb, is_routed, request=None):
        message = Message(next(self._numbers), thread, sender, verb, clock.now(), request)
        thread.messages.append(message)
        self._deliver(message)
        if is_routed:
            self._route_all()

    def _deliver(self, message, delivery_id=None):
        digest = message.request.digest if message.request else "0" * 12
        text = {
            "open": f"@signalbox {message.words}",
            "talk": message.words,
            "approve": f"@signalbox approve {digest}",
            "reject": f"@signalbox reject {digest}",
        }.get(message.verb, f"@signalbox {message.verb}")
        arrival = builders.arrival(
            len(self.deliveries) if delivery_id is None else delivery_id,
            builders.thread(message.thread.number),
            key=f"comment:{message.number}",
            text=text,
            sender=builders.MAINTAINER.model_copy(update={"id": message.sender, "login": message.sender}),
            occurred_at=message.written_at,
            exposure=Exposure.TEAM,
            subject=Subject(number=message.thread.number, title="A bug"),
        )
        self.ledger.commit(events.store_events, [arrival])
        if delivery_id is None:
            self.deliveries.append(message)

    def _route_all(self):
        while claimed := self._claimed(self.routing.claim, ALL):
            for lease in claimed:
                self._route(lease)
        self._run_jobs()

    def _route(self, lease):
        facts = {f"permission:acme/api:{login}": role for login, role in self.roles.items()} | {"own_login:github": ""}
        states = dict(self._rows(Ticket.id, Ticket.state))
        try:
            stored = self.ledger.commit(self.routing.route_event, lease, facts)
        except LeaseLost:
            assert not self.leases.stands(lease)
            return
        except ordering.MustWait as wait:
            self.ledger.commit(ordering.wait_in_line, lease, wait.stalled)
            self.leases.end(lease)
            return
        self.leases.require(lease)
        self.leases.end(lease)
        message = self.deliveries[int(stored.delivery_id)]
        thread = message.thread
        self.seen["a duplicate was routed"] += message.has_counted
        thread.ticket_id = thread.ticket_id or stored.ticket_id
        is_approver, is_done = self.roles[message.sender] == "maintain", states.get(thread.ticket_id) == "done"
        thread.route(message, is_approver=is_approver, is_done=is_done)
        if message.verb == "resume" and self._state(thread) == "cancelled":  # as while an outcome is unknown
            thread.is_stopped = True

    def _run_jobs(self):
        """Checkouts fetch nothing here."""
        while claimed := self.ledger.commit(jobs.claim, ALL, LEASE, None):
            for lease in claimed:
                job = builders.row(self.ledger, Job, lease.id)
                if job.kind is JobKind.EXPIRE_GATE:
                    self._expire(lease, builders.row(self.ledger, Gate, job.subject_id))
                else:
                    self.ledger.commit(finish_job, lease, lambda db, ticket: None)

    def _expire(self, lease, gate):
        self.ledger.commit(finish_job, lease, lambda db, ticket: approvals.expire(db, ticket, db.get(Gate, gate.id)))
        request = next(each for each in self._thread_of(gate.ticket_id).requests if each.digest == gate.digest)
        assert request.is_waiting and clock.now() - request.asked_at >= timedelta(days=TIMING.approval_days)
        request.is_withdrawn = True

    def _claim_turn(self, thread):
        claimed = self._claimed(turns.claim, 1, LEASE, thread.ticket_id) if thread.ticket_id else []
        assert not (claimed and thread.is_stopped)
        self.workers += claimed
        return claimed

    def _work(self, lease, deed):
        thread = self._thread_of(lease.id)
        journal = LeadJournal(
            TurnClock(lease, self.router.live_config), self.ledger.query(transcript.lead_run, lease.id)
        )
        try:
            standing = self.ledger.commit(journal.begin_step, self.ledger.commit(journal.open_run), Goal({}))
            self.leases.require(lease)
            assert not (self.is_paused or thread.is_stopped), "a worker took a step after it was told to halt"
            for each in standing.new_messages:
                thread.heard += re.findall(r"message-\d+\.", each.text) if isinstance(each, Input) else []
            if deed == "read":
                return
            self._end_turn(journal, thread, deed, standing.may_edit)
            self.leases.end(lease)
        except LeaseLost:
            self.seen["a stale worker was fenced off"] += not self.leases.stands(lease)
            self._give_back(lease)
        except Refusal:
            return  # it is told, and its turn goes on
        self.workers.remove(lease)

    def _end_turn(self, journal, thread, deed, may_edit):
        words = f"work-{next(self._numbers)}"
        if deed == "reply":
            self.ledger.commit(journal.end_with_reply, Completion(Reply(text=words), Usage("model")), _NO_FILES, TIMING)
            thread.unsent.add(words)
            return
        stage = deed if deed in STAGES else "change" if may_edit else "plan"

        def propose(db, ticket):
            builders.request(db, ticket.id, GateName(stage), words)

        call = ToolCall(id=words, name=stage, arguments="{}")
        self.ledger.commit(journal.end_with_result, [call], Outcome("", effect=propose), _NO_FILES)
        digest = self.ledger.query(gates.latest, thread.ticket_id, GateName(stage)).digest
        thread.propose(Request(stage, words, digest, clock.now()), self.required)

    def _advance(self, sender, condition, steps):
        self.outside.condition = condition
        for _ in range(steps):
            is_commit = sender.next[0] == "commit"
            if not sender.step():
                self._give_back(sender.lease)
            elif is_commit:
                self.leases.require(sender.lease)
            self._note_repeated_requests()
            what, attempt = sender.next
            self.seen["a write was looked for"] += what == "find"
            if what == "send":
                self._require_leave(attempt)
            if sender.is_over:
                self.leases.end(sender.lease)
                self.senders.remove(sender)
                return

    def _note_repeated_requests(self):
        for ticket_id, name, digest in self._rows(Gate.ticket_id, Gate.name, Gate.digest):
            thread = self._thread_of(ticket_id)
            if all(each.digest != digest for each in thread.requests):
                thread.ask_again(name.value, digest, clock.now())

    def _require_leave(self, attempt):
        """At the commit that lets a write go."""
        assert not self.is_paused, "a write left during a pause"
        if words := words_of(attempt):
            thread = self._thread_of(attempt.ticket.id)
            assert not thread.is_stopped, "a stopped ticket's write left"
            if not isinstance(attempt.write, Say):
                passed = [each for each in thread.requests if each.words == words and each.is_passed]
                assert passed, "a write had no gate"
                assert not passed[0].is_questioned, "a write left though someone had written since its approval"
                self.seen["a gated write left"] += 1


def words_of(attempt):
    """Those that the worker gave a reply, a change or a deploy."""
    match attempt.write:
        case Say():
            return attempt.text
        case Push():
            return attempt.change.message
        case Merge():
            return attempt.deploy.head
    return None
