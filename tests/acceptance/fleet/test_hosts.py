"""`signalbox work`: what it refuses, what it holds, and when it takes no work."""

import json
from pathlib import Path

import pytest
from sqlalchemy import text

from signalbox.config.secrets_file import service_variables
from signalbox.demo.script import calls, says
from tests.support.fakes.github.api import TOKEN
from tests.support.rig.hosts import Host
from tests.support.rig.processes import Fork
from tests.support.rig.waiting import until
from tickets.core import alarms

pytestmark = pytest.mark.slow

REDIS = "redis://127.0.0.1:1/0"  # each of these is refused before anything connects


def drop_credentials(monkeypatch):
    """Or `work` would start again to shed them, which takes seconds."""
    for name in service_variables():
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "needs redis_url"),
        ({"redis_url": "localhost:6379"}, 'redis_url: write a URL such as "redis://'),
        ({"redis_url": REDIS}, "set database_url"),
        ({"redis_url": REDIS, "database_url": "sqlite:///ledger.db"}, "would run commands on the host itself"),
    ],
)
@pytest.mark.one_process
def test_a_host_that_could_not_work_says_why_in_one_line(world, monkeypatch, settings, complaint):
    drop_credentials(monkeypatch)
    world.configure(**settings)

    result = world.cli("work")

    assert result.returncode == 1
    assert complaint in result.stderr.splitlines()[-1]


@pytest.mark.one_process
@pytest.mark.parametrize("command", ["serve", "work"])
def test_no_machine_of_a_fleet_starts_without_its_model_key(world, monkeypatch, command):
    if command == "work":
        drop_credentials(monkeypatch)
    world.configure(redis_url=REDIS, database_url="sqlite:///ledger.db")

    result = world.cli(command, env={"MODEL_API_KEY": ""})

    assert result.returncode == 1
    assert "needs a model, but" in result.stderr
    assert "MODEL_API_KEY" in result.stderr


@pytest.mark.parametrize("command", ["serve", "work"])
def test_no_machine_of_a_fleet_starts_on_a_newer_ledger(fleet, monkeypatch, command):
    world = fleet.world
    if command == "work":
        drop_credentials(monkeypatch)
    world.ledger.commit(lambda db: db.execute(text("UPDATE alembic_version SET version_num = '9999'")))

    result = world.cli(command)

    assert result.returncode == 1
    assert "revision 9999, from a newer Signalbox; upgrade this one" in result.stderr.splitlines()[-1]


@pytest.mark.one_process
@pytest.mark.parametrize("database_url", [None, "sqlite:///own.db"])
def test_a_router_that_lacks_the_fleets_database_says_so(world, redis, database_url):
    world.start_process(redis_url=redis.url, database_url=database_url)
    world.model.will(calls("ready"))

    findings = {each["check"]: each for each in json.loads(world.cli("doctor", "--json").stdout)}

    assert "set database_url" in world.daemon.logged("setup.database")[0]["fix"]
    assert "set database_url" in findings["worker hosts"]["fix"]


@pytest.mark.usefixtures("installed")
def test_a_host_sheds_credentials_keeps_its_name_and_shares_its_disk_with_no_other(fleet, monkeypatch):
    world = fleet.world
    host = fleet.start_host({"SIGNALBOX_GITHUB_TOKEN": TOKEN})
    name, config = host.name, ("--config", host.folder / "signalbox.toml")

    assert host.logged("setup.credentials_ignored")[0]["variables"] == "SIGNALBOX_GITHUB_TOKEN"
    assert len(host.pids) == 4
    assert not [pid for pid in host.pids if TOKEN.encode() in Path(f"/proc/{pid}/environ").read_bytes()]
    assert world.cli("work", "--check", *config).stdout == f"{name} takes work in 2 slots.\n"
    world.model.will(calls("ready"))
    findings = {each["check"]: each for each in json.loads(world.cli("doctor", "--json").stdout)}
    assert (findings["redis"]["status"], findings["worker hosts"]["detail"]) == ("ok", f"{name} (2 slots)")
    drop_credentials(monkeypatch)
    assert "another `signalbox work` is using" in world.cli("work", *config).stderr

    assert host.stop() == 0
    assert "no worker host is running" in world.cli("work", "--check", *config).stderr
    fleet.hosts.append(again := Host(host.folder, launch=Fork))
    assert again.start().name == name


def test_a_host_stands_aside_without_redis_or_for_a_newer_release(fleet, redis):
    world = fleet.world
    world.configure(timing={"lease_seconds": 8}, watchdog={"every_seconds": 0.2, "host_minutes": 0.01})
    fleet.start_router()

    def titles():
        return [alarm.title for alarm in world.ledger.query(alarms.active)]

    def set_revision(revision):
        world.ledger.commit(lambda db: db.execute(text("UPDATE alembic_version SET version_num = :r"), {"r": revision}))

    until(lambda: titles() == ["No worker host is running"], titles)
    host = fleet.start_host()
    current = world.ledger.query(lambda db: db.scalar(text("SELECT version_num FROM alembic_version")))
    redis.stop()
    until(lambda: f"Worker host {host.name} takes no work" in titles(), titles)
    world.model.will(says("Later."))
    world.github.open_issue("maintainer", "A question", "@signalbox why?")
    until(lambda: world.tickets)
    set_revision("9999")
    redis.start()
    until(lambda: "upgrade this host" in host.logged("host.takes_no_work")[-1]["reason"])
    assert (world.state()[0], world.model.requests) == ("queued", [])

    set_revision(current)
    world.settle()
    assert world.github.posts() == ["Later."]
    until(lambda: not titles(), titles)


def test_a_host_whose_clock_is_wrong_takes_no_work_until_it_is_right(fleet):
    world = fleet.world
    world.configure(timing={"lease_seconds": 8})

    def set_database_clock_ahead(seconds):
        """Shadows the built-in function, since a test cannot set a server's clock."""
        shifted = f"SELECT pg_catalog.clock_timestamp() + interval '{seconds} seconds'"
        function = f"public.clock_timestamp() RETURNS timestamptz LANGUAGE sql AS $${shifted}$$"
        world.ledger.commit(lambda db: db.execute(text(f"CREATE OR REPLACE FUNCTION {function}")))

    fleet.start_router()
    name = world.ledger.engine.url.database
    world.ledger.commit(lambda db: db.execute(text(f"ALTER DATABASE {name} SET search_path = public, pg_catalog")))
    set_database_clock_ahead(-30)
    host = fleet.start_host(until_logged="host.takes_no_work")
    world.model.will(calls("ready"))
    findings = {each["check"]: each["detail"] for each in json.loads(world.cli("doctor", "--json").stdout)}
    assert findings["worker hosts"].endswith(" seconds from the database's")
    assert "set both by NTP" in host.logged("host.takes_no_work")[0]["reason"]

    world.model.will(says("Later."))
    world.github.open_issue("maintainer", "A question", "@signalbox why?")
    until(lambda: world.github.reactions)
    assert (world.state()[0], host.logged("host.ready")) == ("queued", [])

    set_database_clock_ahead(0)
    world.settle()
    assert world.github.posts() == ["Later."]


def test_a_host_works_under_the_routers_budgets_and_not_its_own(fleet):
    world = fleet.world
    fleet.start_host()
    world.configure(budgets={"day": {"steps": 1}})
    fleet.start_router()
    world.model.otherwise = calls("read_file", path="greet.sh")

    world.github.open_issue("maintainer", "A question", "@signalbox why?")

    until(lambda: world.tickets and "on hold" in (world.ticket()["detail"] or ""), "the hold")
    assert len(world.model.requests) == 1
