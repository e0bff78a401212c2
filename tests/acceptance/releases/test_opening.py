"""What a release stored opens whole, and its tickets carry on where they stood."""

import base64
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

import migrations
from adapters import clock
from router.explain.backtest import backtest
from router.watchdog import progress
from router.watchdog.settings import WatchdogSettings
from signalbox.demo.script import says
from tests.acceptance.releases.record import FOLDER, plain, rows_of
from tests.acceptance.releases.recorded import RELEASES, restore
from tests.support.harnesses.routing import policy_of
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import rule
from tickets.db.ledger import Ledger
from tickets.reports import attention, export, json_output

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)


def as_far_as(old, new):
    """`new`, without the fields that were added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


@pytest.mark.parametrize("backend", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def test_every_row_and_every_reported_field_survives(release, empty_url):
    stored = json.loads(release.read_text())

    with closing(Ledger(restore(empty_url, stored))) as ledger:
        migrations.upgrade(ledger.engine)
        numbers = range(1, len(stored["shown"]) + 1)
        shown = [ledger.query(json_output.full_report, number, with_transcript=True) for number in numbers]
        events = ledger.query(json_output.list_events, None)
        trails = [ledger.query(export.trail, number) for number in numbers]
        with ledger.engine.connect() as connection:
            tables = json.loads(json.dumps(rows_of(connection), default=plain))

    assert as_far_as(stored["shown"], shown) == stored["shown"]
    assert as_far_as(stored["events"], events) == stored["events"]
    for name, rows in stored["tables"].items():
        assert len(tables[name]) == len(rows)
        assert all(any(as_far_as(row, kept) == row for kept in tables[name]) for row in rows), name
    assert sum(len(trail["entries"]) for trail in trails) == len(stored["tables"]["audit"])


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_old_tickets_are_listed_and_left_asleep_and_old_approvals_are_backtested(release, empty_url):
    def policy(**changes):
        return policy_of(slack_rule(action="triage"), rule(source="github", **changes))

    with closing(Ledger(restore(empty_url, json.loads(release.read_text())))) as ledger:
        migrations.upgrade(ledger.engine)
        waiting = ledger.query(attention.newer_than, datetime(2000, 1, 1, tzinfo=UTC), 10)
        assert [need.kind for need in waiting] == ["gate", "gate", "question", "parked"]
        assert ledger.query(lambda db: list(progress.empty_waits(db, WatchdogSettings()))) == []
        assert backtest(ledger, policy(), policy()).changes == []
        refused = backtest(ledger, policy(approvers=["reviewer"]), policy()).changes

    assert [(each["was"]["may_decide"], each["may_decide"]) for each in refused] == [(True, False)] * 3


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_requests_from_before_the_upgrade_can_be_approved_on_an_empty_disk(release, empty_url, world):
    stored = json.loads(release.read_text().replace(FOLDER, str(world.folder)))
    age = clock.now() - datetime.fromisoformat(stored["tables"]["audit"][-1]["at"]).replace(tzinfo=UTC)
    restore(empty_url, stored, age - timedelta(hours=1)).dispose()
    (world.folder / "remote.bundle").write_bytes(base64.b64decode(stored["remote"]))
    world.remote.git("fetch", "--quiet", "--update-head-ok", str(world.folder / "remote.bundle"), "+refs/*:refs/*")
    github, known = world.github, stored["github"]
    github.issues, github.pulls = ({int(n): each for n, each in known[name].items()} for name in ("issues", "pulls"))
    github.comments, github.check_runs = known["comments"], known["check_runs"]
    github.ids, github._numbers = count(5000), count(100)
    world.model.otherwise = says("Done.")
    world.start(database_url=empty_url, rules=[rule(source="github")])

    for number in (3, 1):
        world.say(world.approval_line(number), number=number)

    assert (world.state(1), world.state(2)) == (("done", None), ("waiting", "review"))
    assert world.remote.git("show", "main:greet.sh") == 'echo "Hello, $1!"'
    assert world.remote.git("show", f"{world.ticket(2)['branch']}:größe.txt") == "größer"
    assert world.cli("why", "E-1").returncode == 0
