from datetime import UTC, datetime
from itertools import islice

import pytest

from router.periodic.schedules import due_times
from rules.policy import Schedule
from signalbox.demo.script import says
from tests.support.harnesses.schedule import DAILY, ScheduleHarness
from tests.support.rig.world import FIX, PLAN, PROPOSE, SILENCE

pytestmark = [pytest.mark.slow, pytest.mark.one_process]  # they move its clock


@pytest.fixture
def calendar(world, monkeypatch):
    return ScheduleHarness(world, monkeypatch)


@pytest.mark.main_flow
def test_each_due_time_opens_one_ticket_that_reports_to_the_issue(calendar, world):
    world.model.will(says("Monday's report."), says("Tuesday's report."))
    calendar.start()
    assert world.tickets == []
    calendar.go_to("2024-06-03 07:00:01")
    calendar.start()
    calendar.go_to("2024-06-03 18:00")
    calendar.go_to("2024-06-04 07:00:01")
    assert world.github.posts(1) == ["Monday's report.", "Tuesday's report."]
    assert [(each["requester"], each["rule"], each["state"]) for each in world.tickets] == [
        ("daily", "daily", "done")
    ] * 2
    assert "<task>\nList what is misspelt." in world.model.inputs[0]
    assert "due Tue 2024-06-04 09:00 Europe/Berlin" in world.model.inputs[0]
    assert world.model.triage_requests == []


@pytest.mark.parametrize(("back_at", "runs"), [("2024-06-03 12:30", ["14:00"]), ("2024-06-05 06:00", [])])
def test_after_an_outage_only_the_latest_recent_run_is_made_up(calendar, world, back_at, runs):
    world.model.otherwise = SILENCE
    calendar.start(cron="0 9-14 3 * *")
    world.daemon.stop()
    calendar.go_to(back_at)
    calendar.start(cron="0 9-14 3 * *")
    assert [each["title"].split()[-2] for each in world.tickets] == runs


def test_a_changed_timetable_owes_nothing_for_the_past(calendar, world):
    calendar.start(cron="0 23 * * *")
    world.daemon.stop()
    calendar.go_to("2024-06-03 10:00")
    calendar.start()
    assert (world.tickets, world.model.calls_made) == ([], 0)


def test_a_scheduled_change_stops_at_its_gates_for_its_approvers(calendar, world):
    world.model.will(PLAN, FIX, PROPOSE)
    calendar.start(scope="change", approvers=["maintainer"])
    calendar.go_to("2024-06-03 07:00:01")
    assert world.gates() == {"plan": "pending", "change": "unrequested"}
    world.approve("reviewer")
    assert world.gates()["plan"] == "pending"
    world.approve()
    assert (world.gates(), world.branches) == ({"plan": "approved", "change": "pending"}, [])


def test_an_observing_schedule_is_recorded_and_starts_nothing(calendar, world):
    calendar.start(mode="observe")
    calendar.go_to("2024-06-03 07:00:01")
    due = world.last_event("daily")
    assert (due["decision"], due["observed"], world.tickets, world.github.writes) == ("opened", True, [], [])


@pytest.mark.parametrize(
    ("day", "in_utc"),
    [
        ("2024-03-30", ["30 01:30", "31 01:00", "01 00:30"]),  # 02:30 is skipped, so it runs at 03:00
        ("2024-10-26", ["26 00:30", "27 00:30", "28 01:30"]),  # 02:30 comes twice, and it runs once
    ],
)
def test_a_change_of_clocks_neither_drops_nor_doubles_a_run(day, in_utc):
    schedule = Schedule.model_validate(DAILY | {"cron": "30 2 * * *"})
    times = islice(due_times(schedule, datetime.fromisoformat(f"{day} 00:00Z")), 3)
    assert [f"{each.astimezone(UTC):%d %H:%M}" for each in times] == in_utc
