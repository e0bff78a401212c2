"""What is kept and what goes, over a year and across releases."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import func, select, text

import migrations
from adapters import clock
from signalbox.demo.script import calls, says
from tests.acceptance.releases.recorded import RELEASES, restore
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, SILENCE, rule
from tickets.models.tables import StoredEvent
from tickets.runs import snapshots

pytestmark = [pytest.mark.slow, pytest.mark.one_process]


def restart_after(world, monkeypatch, days):
    world.daemon.stop()
    before = clock.now
    monkeypatch.setattr(clock, "now", lambda: before() + timedelta(days=days))
    world.start()


def write(path, content="Kept."):
    return calls("write_file", path=path, content=content)


def test_a_turn_that_was_stopped_has_its_work_on_day_8(world, monkeypatch):
    world.start(rules=[rule(gates=[])], workspaces={"change_mb": 1})
    world.model.will(calls("shell", command="head -c 2000000 /dev/zero >large.bin"), says("Made."))
    world.request()
    too_large = world.workspace
    world.model.will(FIX, write("$SCRATCH/notes.md"), calls("delegate", tasks=[{"name": "one", "task": "Draft it."}]))
    world.model.will_for_task("Draft", write("draft.txt", "Drafted."), calls("shell", command="touch on; sleep 60"))
    world.github.open_issue("maintainer", "Another", "@signalbox fix it")
    until(lambda: list(too_large.parent.glob("T-2-*/copies/*/files/on")))
    world.say("@signalbox stop", number=2)

    restart_after(world, monkeypatch, 8)
    until(lambda: not list(too_large.parent.glob("T-2-*")), "the workspace to expire")
    world.model.will(calls("shell", command="cat greet.sh $SCRATCH/notes.md $SCRATCH/tasks/*/*.patch"), SILENCE)
    world.say("@signalbox resume", number=2)
    assert [word in world.model.results[-1] for word in ("Hello", "Kept.", "+Drafted.")] == [True] * 3
    assert (too_large / "files" / "large.bin").exists()
    assert any("no room for large.bin" in each["text"] for each in world.daemon.logged("alarm.raised"))


def test_a_git_that_dies_with_the_turn_does_not_cost_the_last_snapshot(live):
    live.model.will(PLAN, FIX, pause := live.model.pause(), SILENCE)
    live.request()
    live.github.comment("maintainer", 1, live.approval_line())
    pause.wait_until_reached()
    (live.workspace / "git" / "snapshot-index.lock").touch()
    live.daemon.stop()
    assert live.ledger.query(snapshots.load, 1).bundle


def test_a_mirror_expires_unless_a_ticket_could_need_it(world, monkeypatch):
    names = ("waiting", "rewritten", "plain")
    repos = {name: world.add_repo(f"acme/{name}") for name in names}
    world.start(rules=[rule(name="planned", text="plan"), rule(gates=[])], timing={"approval_days": 999})
    for name, steps in zip(names, ([PLAN], [FIX, says("Tried.")], [FIX, says("Tried.")]), strict=True):
        world.model.will(*steps)
        repos[name].open_issue("maintainer", "Typo", f"@signalbox {'plan' if name == 'waiting' else 'fix'} it")
        world.settle()
    remote = repos["rewritten"].remote
    remote.git("update-ref", "HEAD", remote.git("commit-tree", "HEAD^{tree}", "-m", "A new history").strip())

    def mirrors():
        return {each.name.partition("-")[0] for each in world.worker_data.glob("mirrors/*.git")}

    restart_after(world, monkeypatch, 365)
    until(lambda: "plain" not in mirrors(), "the unused mirror to go", seconds=15)
    for name in ("rewritten", "plain"):
        world.model.will(calls("read_file", path="greet.sh"), SILENCE)
        repos[name].comment("maintainer", 1, "@signalbox show me")
        world.settle()
        assert "Hello" in world.model.results[-1]
    assert mirrors() == set(names)


def test_a_dropped_event_takes_little_room_and_old_payloads_stay_readable(live):
    live.request("Nothing for the bot. " * 100)
    size = live.ledger.query(lambda db: db.scalar(select(func.length(StoredEvent.payload))))
    whole = live.ledger.query(lambda db: db.scalar(select(StoredEvent.payload)))
    assert json.loads(whole)["action"] == "opened" and size < len(whole) / 3
    for old in (whole, b"\0z only looks compressed"):
        live.ledger.commit(lambda db, old=old: db.execute(text("UPDATE events SET payload = :old"), {"old": old}))
        assert live.ledger.query(lambda db: db.scalar(select(StoredEvent.payload))) == old


@pytest.mark.parametrize("backend", ["sqlite", "postgresql"])
def test_nothing_migrates_a_ledger_under_an_older_daemon(empty_url, world):
    stored = json.loads(RELEASES[0].read_text())
    engine = restore(empty_url, stored)
    world.configure(database_url=str(empty_url))

    def revision():
        with engine.connect() as connection:
            return migrations.revision_of(connection)

    engine.dispose()
    assert len(json.loads(world.cli("tickets", "--json").stdout)) == len(stored["shown"])
    assert revision() == stored["revision"]  # and from here on, that connection stands for the daemon's
    assert "stop the daemon and start it with this release" in world.cli("pause").stderr
    assert revision() == stored["revision"]
    engine.dispose()
    assert world.cli("pause").stdout.startswith("Paused") and revision() != stored["revision"]
    engine.dispose()


def test_a_router_steps_back_when_a_newer_release_upgrades_its_ledger(live):
    with closing(sqlite3.connect(live.worker_data / "ledger.db")) as newer, newer:
        newer.execute("UPDATE alembic_version SET version_num = 'future'")
    answer = httpx.get(f"{live.daemon.url}/readyz", trust_env=False)
    assert answer.status_code == 503 and "a newer Signalbox" in answer.text
