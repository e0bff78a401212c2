import time
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from router.notifications.settings import ReminderSettings
from signalbox.cli.arguments import parse_since
from signalbox.errors import Problem

MONDAY = datetime(2030, 4, 1, 7, 30, tzinfo=UTC)  # in Berlin, the clocks went forward the day before


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("90m", "2030-04-01T06:00Z"),
        ("12h", "2030-03-31T19:30Z"),
        ("3 days ago", "2030-03-29T07:30Z"),
        ("2w", "2030-03-18T07:30Z"),
        ("today", "2030-03-31T22:00Z"),
        ("Friday", "2030-03-28T23:00Z"),
        ("mon", "2030-03-24T23:00Z"),
        ("2030-03-01", "2030-02-28T23:00Z"),
        ("2030-03-01 18:00", "2030-03-01T17:00Z"),
        ("2030-03-01T18:00Z", "2030-03-01T18:00Z"),
    ],
)
def test_since_is_read_as_people_write_it(in_berlin, text, moment):
    assert parse_since(text, MONDAY) == datetime.fromisoformat(moment)


@pytest.mark.parametrize("text", ["", "12", "-3d", "2 months", "soon", "2030-02-30", "9" * 30 + "d", "2031-01-01"])
def test_what_is_not_a_past_time_is_refused(text):
    with pytest.raises(Problem, match="--since"):
        parse_since(text, MONDAY)


@pytest.mark.parametrize(
    ("hours", "local", "until"),
    [
        ("18:00-09:00", "2030-04-01T08:59", None),
        ("18:00-09:00", "2030-04-01T09:00", "2030-04-01T18:00"),
        ("18:00-09:00", "2030-04-01T18:00", None),
        ("18:00-09:00", "2030-04-06T12:00", None),  # a Saturday
        ("01:00-07:00", "2030-04-01T00:30", "2030-04-01T01:00"),
        ("01:00-07:00", "2030-04-01T03:00", None),
        ("01:00-07:00", "2030-04-01T23:00", "2030-04-02T00:00"),
        ("", "2030-04-01T03:00", "2030-04-02T00:00"),
    ],
)
def test_quiet_hours(hours, local, until):
    settings, moment = ReminderSettings(quiet_hours=hours), datetime.fromisoformat(local)
    assert settings.is_quiet(moment) is (until is None)
    assert until is None or settings.may_send_until(moment) == datetime.fromisoformat(until)


@pytest.mark.parametrize("hours", ["18-9", "25:00-09:00", "09:00-09:00"])
def test_unreadable_quiet_hours_are_refused(hours):
    with pytest.raises(ValidationError, match="18:00-09:00"):
        ReminderSettings(quiet_hours=hours)
