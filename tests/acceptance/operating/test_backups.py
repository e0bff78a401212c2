"""A backup restores whole, on either database, and a restore repeats nothing."""

import json
import sqlite3
from contextlib import closing

import pytest

import migrations
from adapters import clock
from signalbox.config.model import Config
from signalbox.demo.script import says
from signalbox.errors import Problem
from signalbox.storage import backups
from signalbox.storage.opening import open_ledger
from tests.acceptance.releases.record import rows_of
from tests.acceptance.releases.recorded import RELEASES, restore
from tests.support.builders.ledger import open_ticket
from tests.support.rig.waiting import until
from tickets.queue import pause

pytestmark = pytest.mark.slow


def contents(config):
    with open_ledger(config) as ledger, ledger.engine.connect() as connection:
        return {name: sorted(map(repr, rows)) for name, rows in rows_of(connection).items()}


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_a_backup_from_before_an_upgrade_restores_row_for_row(empty_url, target, postgres, tmp_path):
    stored = json.loads(RELEASES[0].read_text())
    engine = restore(empty_url, stored)
    old = Config(data_dir=tmp_path / "old", database_url=empty_url)
    new = Config(data_dir=tmp_path / "new", database_url=postgres.new_database() if target == "postgresql" else None)

    assert backups.back_up(old, tmp_path / "backup.db") == "5 tickets and 25 events"
    with engine.connect() as connection:
        assert migrations.revision_of(connection) == stored["revision"]
    engine.dispose()
    backups.restore(new, tmp_path / "backup.db", is_move=True)

    assert contents(new) == contents(old)
    assert [(file.name, file.stat().st_mode & 0o777) for file in tmp_path.glob("*backup*")] == [("backup.db", 0o600)]
    with open_ledger(new) as ledger:
        assert ledger.commit(open_ticket) == 6


def test_a_damaged_ledger_is_not_blamed_on_the_backup(tmp_path):
    config = Config(data_dir=tmp_path / "data")
    with open_ledger(config) as ledger:
        ledger.commit(open_ticket)
    backups.back_up(config, tmp_path / "backup.db")
    config.ledger_file.write_bytes(b"text" * 999)

    with pytest.raises(Problem, match=r"not a database; check .*ledger\.db$"):
        backups.restore(config, tmp_path / "backup.db", is_move=False)


def test_a_refused_restore_does_not_migrate_the_ledger(empty_url, tmp_path):
    stored = json.loads(RELEASES[0].read_text())
    engine = restore(empty_url, stored)
    config = Config(data_dir=tmp_path / "data", database_url=empty_url)
    backups.back_up(config, tmp_path / "backup.db")

    with pytest.raises(Problem, match="this ledger is in use"):
        backups.restore(config, tmp_path / "backup.db", is_move=False)

    with engine.connect() as connection:
        assert migrations.revision_of(connection) == stored["revision"]
    engine.dispose()


def test_a_missing_folder_is_not_taken_for_the_name_of_a_backup(live):
    assert "there is no folder nightly/" in live.cli("backup", "nightly/").stderr
    (live.folder / "nightly").mkdir()

    assert (live.cli("backup", "nightly/").returncode, live.cli("backup").returncode) == (0, 0)

    assert sorted(file.parent for file in live.folder.rglob("signalbox-*.db")) == [live.folder, live.folder / "nightly"]


def test_a_restore_is_paused_and_repeats_nothing_that_the_lost_ledger_did(world):
    world.poll_only().start().settle()
    world.model.will(says("The first answer."), says("The second answer."))
    sending = world.github.pause("POST", "/issues/1/comments")
    world.github.open_issue("maintainer", "First", "@signalbox a question")
    until(lambda: world.tickets and world.state() == ("done", None))
    assert world.cli("backup", "backup.db").returncode == 0
    with closing(sqlite3.connect(world.folder / "backup.db")) as backup, backup:
        backup.execute(
            "UPDATE outbox SET state = 'pending', due_at = created_at, lease_until = NULL"
        )  # a moment sooner
    sending.release()
    world.request("@signalbox another question")
    world.daemon.stop()
    world.reopen_ledger()
    for file in (world.folder / ".signalbox").glob("ledger.db*"):
        file.unlink()

    assert "Restored 1 ticket" in world.cli("restore", "backup.db").stdout

    assert world.ledger.query(pause.current).why == "restored from a backup"
    world.ledger.commit(pause.end, by="operator")
    later = clock.after(1)  # GitHub gives whole seconds, and what is asked in that of the restore may be answered
    world.start().settle()
    until(lambda: clock.now() > later)
    assert world.github.posts() == ["The first answer.", "The second answer."]
    world.model.will(says("The third answer."))
    assert world.github.posts(world.request("@signalbox a third question")) == ["The third answer."]


def test_bad_files_and_a_ledger_in_use_are_refused_and_nothing_is_lost(tmp_path):
    config, file = Config(data_dir=tmp_path / "data"), tmp_path / "backup.db"
    with pytest.raises(Problem, match="there is no ledger"):
        backups.back_up(config, file)
    with open_ledger(config) as ledger:
        ledger.commit(open_ticket)
    backups.back_up(config, file)
    whole, before = file.read_bytes(), contents(config)
    for path, why in ((file, "exists"), (tmp_path / "nowhere" / "b.db", "No such file")):
        with pytest.raises(Problem, match=why):
            backups.back_up(config, path)
    with pytest.raises(Problem, match="this ledger is in use"):
        backups.restore(config, file, is_move=False)
    assert (file.read_bytes(), contents(config)) == (whole, before)

    empty = Config(data_dir=tmp_path / "empty")
    newer = whole.replace(before["alembic_version"][0][-6:-2].encode(), b"9999")
    cases = {
        "not a database": b"text" * 999,
        "not a Signalbox": b"",
        "malformed|damaged": whole[:-9000],
        "newer": newer,
    }
    for why, content in cases.items():
        file.write_bytes(content)
        with pytest.raises(Problem, match=why):
            backups.restore(empty, file, is_move=False)
    with pytest.raises(Problem, match="No such file"):
        backups.restore(empty, tmp_path / "missing.db", is_move=False)
    assert contents(empty)["tickets"] == []
