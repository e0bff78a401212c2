"""People, workers, routers and time act on one real ledger in any order. `expected.py` says what must follow.

Most rules carry their work through, or no run would get as far as a merge. Those that stop halfway leave a holder
behind, which can later go on, give its lease back, or never be heard of again.
"""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from sqlalchemy import select

from adapters import clock
from router.routing.handler import RoutingHandler
from rules.policy import Policy
from tests.faults.model_checking.driver import ALL, LEASE, TIMING, Driver, words_of
from tests.faults.model_checking.expected import STAGES, Thread
from tests.faults.model_checking.outside import Condition, Sender
from tests.support.builders import ledger as builders
from tests.support.builders.router import offline_router
from tickets.db.live_config import LiveConfig
from tickets.delivery import outbox
from tickets.models.settings import Budgets
from tickets.models.states import UNSENT
from tickets.models.tables import Gate, Outgoing, StoredEvent, Ticket
from tickets.queue import leases

ANY = st.integers(0, 5)  # picks among what there is, the newest first
MOSTLY = st.sampled_from([True, True, True, False])
DEEDS = st.sampled_from(["change", "next stage", "reply", "next stage", "plan", "deploy", "read"])
VERBS = st.sampled_from(["talk", "talk", "talk", "stop", "resume", "resume"])
CONDITIONS = st.sampled_from([Condition.FINE, Condition.FINE, *Condition])


def _pick(things, which):
    return things[-1 - which % len(things)]


class Signalbox(Driver, RuleBasedStateMachine):
    @initialize(required=st.sampled_from([("change", "deploy"), STAGES, ("deploy",)]), deed=DEEDS, is_approved=MOSTLY)
    def start(self, required, deed, is_approved):
        allowed = {"name": "team", "senders": ["permission:write"], "mention": True, "action": "open"}
        gated = {"scope": "deploy", "gates": required, "approvers": ["permission:maintain"]}
        live_config = LiveConfig(Policy(mode="live", rules=[allowed | gated]), Budgets())
        self.required = required
        self.router = offline_router(self.ledger, live_config, TIMING)
        self.routing = RoutingHandler(self.router)
        self.someone_opens_an_issue(is_routed=True)
        self.a_worker_takes_a_turn(0, deed, is_approved)

    # People

    @rule(is_routed=MOSTLY)
    def someone_opens_an_issue(self, is_routed):
        if len(self.threads) < 2:
            self.threads.append(Thread(len(self.threads) + 1))
            self._write(self.threads[-1], "maintainer", "open", is_routed)

    @rule(which=ANY, verbs=st.lists(VERBS, min_size=1, max_size=3), is_repeated=st.booleans(), is_routed=MOSTLY)
    def someone_writes(self, which, verbs, is_repeated, is_routed):
        for verb in verbs:
            self._write(_pick(self.threads, which), "maintainer", verb, is_routed=False)
        if is_repeated:
            self.a_delivery_comes_again(which, has_same_id=False, is_routed=False)
        if is_routed:
            self.events_are_routed()
            for lease in self._claim_turn(_pick(self.threads, which)):
                self._work(lease, "reply")

    @rule(
        which=ANY,
        sender=st.sampled_from(["maintainer", "reviewer", "visitor"]),
        verb=st.sampled_from(["approve", "approve", "reject"]),
        is_routed=MOSTLY,
    )
    def someone_decides(self, which, sender, verb, is_routed):
        """On any request there has been, or on a digest that never was. The reviewer then joins in, on the newest."""
        if not any(each.is_waiting for thread in self.threads for each in thread.requests):
            self.a_worker_takes_a_turn(which, "next stage", is_approved=False)
        choices = [(thread, each) for thread in self.threads for each in (None, *thread.requests[-2:])]
        thread, request = _pick(choices, which)
        self._write(thread, sender, verb, is_routed, request)
        if thread.requests:
            self._write(thread, "reviewer", verb, is_routed, thread.requests[-1])

    @rule(which=ANY, has_same_id=st.booleans(), is_routed=MOSTLY)
    def a_delivery_comes_again(self, which, has_same_id, is_routed):
        message = _pick(self.deliveries, which)
        self._deliver(message, self.deliveries.index(message) if has_same_id else None)
        if is_routed:
            self.events_are_routed()

    @rule()
    def the_reviewers_role_changes(self):
        self.roles["reviewer"] = "write" if self.roles["reviewer"] == "maintain" else "maintain"

    @rule(lasts=st.booleans(), condition=CONDITIONS)
    def the_operator_pauses_or_unpauses(self, lasts, condition):
        self._set_paused(not self.is_paused)
        self.writes_are_sent(condition, steps=3)
        if not lasts:
            self._set_paused(False)

    @rule(seconds=st.sampled_from([LEASE + 1, 5, TIMING.send_seconds + 1, 3_600, 86_400 * TIMING.approval_days]))
    def time_passes(self, seconds):
        self.set_clock(clock.after(seconds))
        self.outside.let_time_pass()
        self._run_jobs()

    # Routers

    @rule()
    def a_router_claims_and_stalls(self):
        self.routers += self._claimed(self.routing.claim, ALL)

    @rule()
    def events_are_routed(self):
        self._route_all()

    @rule(condition=CONDITIONS, steps=st.sampled_from([3, 3, 2, 1, 0]))
    def writes_are_sent(self, condition, steps):
        """Three steps finish an attempt: commit that it is sending, send or look, and commit what came of it."""
        while claimed := self._claimed(outbox.claim, self.router.policy, ALL, LEASE, None):
            for lease in claimed:
                self.senders.append(Sender(self.router, self.outside, lease))
                self._advance(self.senders[-1], condition, steps)

    @rule(
        condition=CONDITIONS,
        steps=st.sampled_from([3, 2]),
        seconds=st.sampled_from([60, 5, LEASE + 1]),
        then=CONDITIONS,
    )
    def writes_are_tried_twice(self, condition, steps, seconds, then):
        self.writes_are_sent(condition, steps)
        self.time_passes(seconds)
        self.writes_are_sent(then, steps=3)

    # Workers

    @rule(which=ANY, deed=DEEDS, is_approved=st.booleans())
    def a_worker_takes_a_turn(self, which, deed, is_approved):
        """A follow-up brings one about, if none is due."""
        thread = _pick(self.threads, which)
        if self._state(thread) in ("waiting", "done"):
            self._write(thread, "maintainer", "talk", is_routed=True)
        for lease in self._claim_turn(thread):
            self._work(lease, deed)
        if is_approved and thread.requests and thread.requests[-1].is_waiting:
            self._write(thread, "maintainer", "approve", is_routed=True, request=thread.requests[-1])

    @rule(which=ANY, first=DEEDS, second=DEEDS, condition=CONDITIONS)
    def a_worker_thinks_again_after_an_approval(self, which, first, second, condition):
        self.a_worker_takes_a_turn(which, first, is_approved=True)
        self.a_worker_takes_a_turn(which, second, is_approved=False)
        self.writes_are_sent(condition, steps=3)

    # Those that stopped halfway

    @rule(which=ANY, deed=DEEDS, condition=CONDITIONS, is_replaced=st.booleans())
    def the_stalled_wake_up(self, which, deed, condition, is_replaced):
        if not self.workers:
            self.a_worker_takes_a_turn(which, "read", is_approved=False)
        routers, workers, senders = list(self.routers), list(self.workers), list(self.senders)
        if is_replaced:
            self.time_passes(LEASE + 1)
            self.a_router_claims_and_stalls()
            self.a_worker_takes_a_turn(which, "read", is_approved=False)
        for lease in routers:
            self.routers.remove(lease)
            self._route(lease)
        for lease in workers:
            self._work(lease, deed)
        for sender in senders:
            self._advance(sender, condition, 3)

    @rule(which=ANY, end=st.sampled_from(["dies", "gives back", "renews"]))
    def a_holder_ends_or_holds_on(self, which, end):
        holders = [(group, each) for group in (self.routers, self.senders, self.workers) for each in group]
        if not holders:
            return
        group, holder = _pick(holders, which)
        lease = getattr(holder, "lease", holder)
        if end == "renews":
            for renewed in self.ledger.commit(leases.renew, [lease], LEASE):
                self.leases.renew(renewed, clock.now())
            return
        group.remove(holder)
        if end == "gives back":
            self._give_back(lease)

    @rule()
    def nothing_is_lost_once_all_is_mended(self):
        self._set_paused(False)
        self.routers, self.workers, self.senders = [], [], []
        for _ in range(5):
            self.time_passes(3_600)
            self.events_are_routed()
            for thread in self.threads:
                for lease in self._claim_turn(thread):
                    self._work(lease, "reply")
            self.writes_are_sent(Condition.FINE, steps=3)
            if not self.ledger.query(_has_work_left):
                break
        else:
            raise AssertionError("the work never ends")
        landed = set(map(words_of, self.outside.landed))
        for thread in self.threads:
            assert all(each.is_routed for each in thread.messages)
            if self._state(thread) not in ("parked", "cancelled"):  # which a person can see
                assert thread.heard == thread.owed
                assert thread.unsent <= landed
                self.seen["a ticket was carried through"] += 1

    # The promises

    @invariant()
    def stored_before_acknowledged_and_every_event_explained(self):
        stored = self._rows(StoredEvent.delivery_id, StoredEvent.reason)
        assert sorted(int(delivery) for delivery, reason in stored if reason) == list(range(len(self.deliveries)))

    @invariant()
    def one_trigger_one_ticket(self):
        opened = [builders.thread(each.number) for each in self.threads if each.messages[0].is_routed]
        assert sorted(thread for (thread,) in self._rows(Ticket.thread)) == opened

    @invariant()
    def gates_are_code(self):
        """Who decided what. That a write needs its gate is checked as it leaves, in `_advance`."""
        stored = {digest: (state, by) for digest, state, by in self._rows(Gate.digest, Gate.state, Gate.decided_by)}
        for request in (each for thread in self.threads for each in thread.requests):
            state, by = stored[request.digest]
            assert (state == "pending") == request.is_waiting
            assert (by is not None) == (request.verdict in ("approved", "rejected"))
            assert state in (request.verdict, "pending", "superseded", "expired")

    @invariant()
    def follow_ups_come_once_each_in_stored_order(self):
        for thread in self.threads:
            assert thread.heard == thread.owed[: len(thread.heard)]

    @invariant()
    def stored_before_sent_and_never_sent_twice(self):
        keys = [attempt.key for attempt in self.outside.landed]
        words = [each for each in map(words_of, self.outside.landed) if each]
        assert len(set(keys)) == len(keys) and len(set(words)) == len(words)
        assert {key for key, state in self._rows(Outgoing.key, Outgoing.state) if state == "sent"} <= set(keys)

    @invariant()
    def a_stop_holds_until_a_resume(self):
        assert all(self._state(thread) == "cancelled" for thread in self.threads if thread.is_stopped)


def _has_work_left(db):
    unfinished = (
        select(StoredEvent.id).where(StoredEvent.decision == "pending"),
        select(Ticket.id).where(Ticket.state.in_(("queued", "running"))),
        select(Outgoing.id).where(Outgoing.state.in_(UNSENT)),
    )
    return any(db.scalar(each) for each in unfinished)
