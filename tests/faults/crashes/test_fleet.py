"""What only routers and worker hosts on PostgreSQL commit."""

import shutil
from contextlib import ExitStack
from itertools import count

import pytest
from sqlalchemy import update

from adapters import clock
from rules.policy import Policy
from signalbox.config.secrets_file import service_variables
from signalbox.demo.script import calls, says
from tests.faults.crashes.forks import Forked
from tests.faults.crashes.points import visiting
from tests.support.builders.ledger import rows
from tests.support.rig.world import rule
from tickets.core import alarms
from tickets.intake import policies
from tickets.models.tables import Alarm
from tickets.queue import hosts

QUICK = {"lease_seconds": 6}  # a host's processes die one by one, and their leases have to be waited out


@pytest.fixture
def start_host(crashing):
    """Each has an empty disk."""
    numbers = count(1)

    def start():
        (folder := crashing.folder / f"host-{next(numbers)}").mkdir()
        shutil.copy(crashing.folder / "signalbox.toml", folder)
        host = Forked(["work"], folder, folder / "host.log", crashing.mines, without=set(service_variables()))
        started.callback(host.stop)
        crashing.until(lambda: host.logged("host.ready"))
        return host

    with ExitStack() as started:
        yield start


@visiting(commits="beat leave turn_process.record_error store_part save_snapshot")
def test_a_ticket_that_moves_between_hosts(crashing, postgres, redis, start_host):
    world = crashing
    world.configure(database_url=postgres.new_database(), redis_url=redis.url, rules=[rule(gates=[])], timing=QUICK)
    world.start(worker={"slots": 1}, timing={"retry_seconds": 1}, workspaces={"snapshot_seconds": 0})
    world.will(calls("write_file", path="$SCRATCH/mark", content="Kept."), says("One."))
    world.will(calls("read_file", path="$SCRATCH/mark"), says("Two."))

    host = start_host()
    (in_the_way := world.folder / "host-1/.signalbox/turns").touch()  # an error that no turn foresees
    world.github.open_issue("maintainer", "A question", "@signalbox why?")
    world.until_struck("turn_process.record_error")
    in_the_way.unlink()
    world.settle()
    host.stop()
    host = start_host()
    world.say("@signalbox and now?")
    host.stop()
    assert world.github.posts() == ["One.", "Two."] and "Kept." in world.model.results[-1]

    start_host()
    world.until(lambda: len(world.ledger.query(hosts.alive)) == 1)


@visiting(commits="raise_once")
def test_an_outage_of_redis_raises_one_alarm(crashing, postgres, redis):
    world = crashing.start(database_url=postgres.new_database(), redis_url=redis.url, timing={"lease_seconds": 3})
    redis.stop()
    world.until_struck("raise_once")
    redis.start()
    world.until(lambda: not world.ledger.query(alarms.active))
    assert [each.key for each in rows(world.ledger, Alarm)] == [hosts.REDIS_ALARM]


def _adopt_elsewhere(db, *, is_readable):
    policies.adopt(db, policy := Policy(name="another"))
    if not is_readable:
        unreadable = {"content": {"mode": "of a later release"}, "adopted_at": clock.now()}
        db.execute(update(policies.AdoptedPolicy).filter_by(key=policies.key_of(policy)).values(unreadable))


@visiting(commits="look_for_children raise_not_followed")
def test_following_another_routers_policy(crashing, postgres):
    world = crashing.start(database_url=postgres.new_database(), rules=[rule()])
    world.will(says("Because."))
    for commit, is_readable in (("look_for_children", True), ("raise_not_followed", False)):
        while world.is_armed(commit):
            armed = world.mines.armed
            world.ledger.commit(_adopt_elsewhere, is_readable=is_readable)
            world.until(lambda armed=armed: world.mines.armed != armed)
            world.start()  # which adopts its own again
    world.request()
    assert (world.github.posts(), world.ledger.query(alarms.active)) == (["Because."], [])
    assert {each.key for each in rows(world.ledger, Alarm)} == {"policy:not-followed"}
