"""Which host a ticket is sent to."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from signalbox.fleet.placement import Placement
from tickets.queue.scheduler import Rank, Ready, Scheduler

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def ready(number, host=None, *, mid_turn=False, waited=0, repo=None, failures=0):
    since = NOW - timedelta(seconds=waited)
    return Ready(number, "key", 1, repo, host, mid_turn, since, since, Rank.CARRYING_ON, failures)


def plan(*tickets, busy=(), woken=None, repo_slots=9, trusts_heartbeats=True, **counts):
    placement = Placement(
        {"one": 2, "two": 2},
        repo_slots,
        NOW - timedelta(seconds=5),
        trusts_heartbeats,
        {ticket: Counter(counts) for ticket in tickets},
    )
    scheduler = Scheduler(list(tickets), by_host=Counter(busy))
    return {ticket.id: host for ticket, host in placement.plan(scheduler, woken or {})}


def test_new_tickets_are_spread_and_only_free_slots_are_filled():
    assert plan(*map(ready, range(1, 7)), busy=["one"]) == {1: "two", 2: "one", 3: "two"}


def test_a_ticket_returns_to_its_workspace_although_another_host_is_emptier():
    assert plan(ready(1, "one"), busy=["one"]) == {1: "one"}


def test_it_waits_a_little_for_a_full_host_and_holds_nobody_up():
    assert plan(ready(1, "one", waited=1), ready(2), busy=["one", "one"]) == {2: "two"}
    assert plan(ready(1, "one", waited=6), busy=["one", "one"]) == {1: "two"}


def test_in_mid_turn_it_leaves_only_a_host_that_is_gone():
    assert plan(ready(1, "one", mid_turn=True, waited=600), busy=["one", "one"]) == {}
    assert plan(ready(1, "gone", mid_turn=True)) == {1: "one"}


def test_just_after_an_outage_a_silent_host_is_not_yet_taken_for_gone():
    assert plan(ready(1, "silent"), ready(2), trusts_heartbeats=False) == {2: "one"}


def test_an_unanswered_ring_holds_its_slot_and_its_repositorys_share():
    first, second, third = ready(1, repo="acme/api"), ready(2, repo="acme/api"), ready(3)
    assert plan(first, second, third, woken={first: "one"}, repo_slots=1) == {3: "two"}


def test_a_ring_for_a_host_that_has_gone_is_replaced():
    ticket = ready(1)
    assert plan(ticket, woken={ticket: "gone"}) == {1: "one"}


def test_a_host_that_does_not_answer_is_passed_over_until_the_others_have_failed_too():
    assert plan(ready(1), busy=["two"], one=2) == {1: "two"}
    assert plan(ready(1), busy=["two", "two"], one=2) == {}
    assert plan(ready(1), busy=["two"], one=2, two=2) == {1: "one"}


def test_its_own_host_is_given_longer_to_answer():
    assert plan(ready(1, "one", mid_turn=True), one=11) == {1: "one"}
    assert plan(ready(1, "one", mid_turn=True), one=12) == {1: "two"}


def test_a_ticket_that_keeps_failing_tries_another_host_if_there_is_one():
    moves = [plan(ready(1, "one", mid_turn=True, failures=count))[1] for count in (3, 4, 5)]
    assert moves == ["one", "two", "one"]
