"""Whose calls count towards which daily budget, and for how long."""

from datetime import UTC, datetime

import pytest

from adapters import clock
from adapters.llm.messages import Usage
from rules.events import Actor
from rules.policy import Policy
from tickets.budgets import daily, usage
from tickets.core import alarms
from tickets.db.live_config import LiveConfig
from tickets.models.settings import Budgets

POLICY = Policy(people={"maintainer": {"github": "Maintainer", "slack": "U0MAINTNR"}})
ON_GITHUB = Actor(source="github", id="1", login="maintainer")
ON_SLACK = Actor(source="slack", id="U0MAINTNR", login="U0MAINTNR")
REVIEWER = Actor(source="github", id="2", login="reviewer")


def spend_a_dollar(ledger, who, repo):
    ledger.commit(usage.record_triage, Usage("model", 90, 10, usd=1), 1, who, repo)


def hold(ledger, who, repo, /, **budgets):
    return ledger.query(daily.spent_for, LiveConfig(POLICY, Budgets(**budgets)), who, repo)


def test_a_person_is_one_account_across_sources_and_a_repository_one_in_any_case(ledger):
    spend_a_dollar(ledger, ON_GITHUB, "Acme/API")
    assert hold(ledger, ON_SLACK, None, person={"usd": 2}) is None
    spend_a_dollar(ledger, ON_SLACK, None)

    assert hold(ledger, ON_SLACK, None, person={"usd": 2}).why == "today's budget for maintainer is spent"
    assert hold(ledger, REVIEWER, "acme/web", person={"usd": 2}, repo={"tokens": 100}, day={"usd": 3}) is None
    assert hold(ledger, REVIEWER, "acme/api", repo={"tokens": 100}).cap == "100 tokens"
    assert hold(ledger, REVIEWER, "acme/web", day={"usd": 2}).table == "day"
    assert hold(ledger, REVIEWER, "acme/web", day={"steps": 1}) is None  # triage is no step


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_day_ends_at_midnight_in_the_configured_zone_and_takes_its_alarm_along(ledger, monkeypatch):
    budgets = {"day": {"usd": 1}, "timezone": "Europe/Berlin"}
    monkeypatch.setattr(clock, "now", lambda: datetime(2026, 10, 24, 22, 30, tzinfo=UTC))  # a day of 25 hours
    spend_a_dollar(ledger, REVIEWER, None)
    held = hold(ledger, REVIEWER, None, **budgets)
    for _ in range(2):
        ledger.commit(daily.raise_alarm, held)
        ledger.commit(daily.clear_alarms, Budgets(**budgets))
    assert held.until.astimezone(UTC) == datetime(2026, 10, 25, 23, tzinfo=UTC)
    assert [(alarm.id, alarm.title) for alarm in ledger.query(alarms.active)] == [
        (1, "Today's budget is spent ($1.00)")
    ]

    monkeypatch.setattr(clock, "now", lambda: held.until)
    ledger.commit(daily.clear_alarms, Budgets(**budgets))

    assert hold(ledger, REVIEWER, None, **budgets) is None
    assert not ledger.query(alarms.active)
