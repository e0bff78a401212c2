"""What each handler's retry policy makes of each kind of error."""

from dataclasses import replace
from itertools import count

import pytest

from adapters import clock
from adapters.availability import AVAILABILITY
from adapters.llm.messages import ModelFailure, Unanswered
from router import failures
from router.failures import Down, Refused, Revoked, TryLater, Unauthorized, Uncertain
from router.periodic import handler as periodic
from router.routing import handler as routing
from router.routing import triage
from router.rpc import handler as rpc
from tickets.models.settings import Timing
from tickets.models.tables import Ticket
from tickets.queue.retries import RetryDecision
from tickets.runs import turns
from worker.memory import handler as extraction

OVERLOADED = ModelFailure("overloaded", is_transient=True)
REJECTED = ModelFailure("malformed", is_transient=False)
BAD_KEY = ModelFailure("bad key", is_transient=False, is_refusal=True)
NOW = clock.now()


@pytest.fixture(autouse=True)
def still_clock(monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: NOW)


def fail(policy, error, attempt, **options):
    """The decision, the seconds until the next attempt, and the attempts that count."""
    row = Ticket(attempts=attempt, due_at=NOW)
    decision = replace(policy, waits_for_model=False).apply(None, row, error, Timing(), **options)
    return decision, (row.due_at - NOW).total_seconds(), row.attempts


@pytest.mark.parametrize(
    ("policy", "errors", "attempts"),
    [
        (failures.RETRY, [TryLater(""), Uncertain(""), KeyError()], 16),
        (failures.RETRY, [Unauthorized(""), Down("")], 3),
        (failures.RETRY, [Refused(""), Revoked("")], 1),
        (routing.RETRY, [TryLater(""), Unauthorized("")], 16),
        (routing.RETRY, [KeyError(), Refused("")], 3),
        (routing.RETRY, [Revoked("")], 1),
        (triage.RETRY, [TryLater(""), OVERLOADED, BAD_KEY], 9),
        (triage.RETRY, [REJECTED, Revoked(""), KeyError()], 3),
        (rpc.RETRY, [TryLater("")], 3),
        (rpc.RETRY, [Uncertain(""), Refused(""), KeyError()], 1),
        (turns.RETRY, [OVERLOADED, BAD_KEY, KeyError()], 9),
        (turns.RETRY, [REJECTED], 1),
        (turns.RETRY_AT_TERMINAL, [OVERLOADED, ModelFailure("", is_transient=True, retry_after=30)], 3),
        (turns.RETRY_AT_TERMINAL, [REJECTED, BAD_KEY, ModelFailure("", is_transient=True, retry_after=31)], 1),
        (extraction.RETRY, [OVERLOADED, BAD_KEY, KeyError()], 8),
        (extraction.RETRY, [REJECTED], 1),
    ],
)
def test_attempts(policy, errors, attempts):
    for error in errors:
        assert next(n for n in count(1) if fail(policy, error, n)[0] is RetryDecision.GIVE_UP) == attempts, repr(error)


def test_the_wait_doubles_unless_the_service_asks_for_longer():
    assert [fail(failures.RETRY, TryLater("", 10), attempt)[1] for attempt in (1, 2, 3, 4)] == [10, 10, 16, 32]
    assert fail(turns.RETRY, ModelFailure("", is_transient=True, retry_after=300), 1)[1] == 300


def test_a_periodic_task_is_never_given_up_and_waits_long_after_a_refusal():
    assert fail(periodic.RETRY, KeyError(), 10_000)[0] is RetryDecision.BACK_OFF
    assert fail(periodic.RETRY, Refused(""), 1) == (RetryDecision.BACK_OFF, 900, 1)


def test_nothing_waits_past_its_deadline():
    decisions = [fail(rpc.RETRY, TryLater("", wait), 1, deadline=clock.after(60))[0] for wait in (59, 60)]
    assert decisions == [RetryDecision.BACK_OFF, RetryDecision.GIVE_UP]


@pytest.mark.parametrize(
    ("policy", "error", "is_deferred"),
    [
        (failures.RETRY, TryLater(""), True),
        (failures.RETRY, Uncertain(""), True),
        (failures.RETRY, Unauthorized(""), False),
        (failures.RETRY, KeyError(), False),
        (turns.RETRY, Unanswered("", is_transient=True), True),
        (turns.RETRY, OVERLOADED, False),
        (rpc.RETRY, TryLater(""), False),
    ],
)
def test_offline_only_what_the_network_explains_costs_no_attempt(monkeypatch, policy, error, is_deferred):
    monkeypatch.setattr(AVAILABILITY, "away_for", lambda: 100)
    expected = (RetryDecision.WAIT_FOR_NETWORK, 10, 15) if is_deferred else (RetryDecision.GIVE_UP, 0, 16)
    assert fail(policy, error, 16) == expected
