"""A ledger that is moved carries on in its new database, and only there."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from signalbox.config.secrets_file import load_with_secrets
from signalbox.demo.script import calls, says
from signalbox.errors import Problem
from signalbox.storage import backups, moving
from signalbox.storage.opening import open_ledger
from tests.support.rig.parts import program
from tests.support.rig.processes import SIGNALBOX
from tickets.queue import pause

pytestmark = pytest.mark.slow

MOVE = ("restore", ".signalbox/ledger.db", "--move")


@pytest.fixture
def stopped(live):
    """With one ticket, and nothing that has its ledger open."""
    live.model.will(says("Because."))
    live.request()
    live.daemon.stop()
    live.reopen_ledger()
    return live


@pytest.fixture
def configs(stopped, monkeypatch):
    """The old ledger's, and the one that it moves to."""
    monkeypatch.chdir(stopped.folder)
    old = load_with_secrets(None)
    stopped.configure(data_dir="elsewhere")
    return old, load_with_secrets(None)


@contextmanager
def read_only(folder):
    folder.chmod(0o500)
    try:
        yield
    finally:
        folder.chmod(0o700)


def as_its_plain_owner(world, *args):
    """Root may write any file, except from a user namespace."""
    prefix = [] if os.geteuid() else [program("unshare"), "--user"]
    return subprocess.run([*prefix, SIGNALBOX, *args], cwd=world.folder, capture_output=True, text=True)


@pytest.mark.parametrize("backend", ["postgresql"])
def test_a_ticket_carries_on_after_its_ledger_moves_to_postgresql(live, empty_url):
    live.reach_change_gate()
    live.reopen_ledger()
    assert "set database_url" in live.cli(*MOVE).stderr
    live.configure(database_url=empty_url)
    assert "stop the daemon" in live.cli(*MOVE).stderr
    assert not list(live.folder.glob(".signalbox/*.moved"))
    live.daemon.stop()

    assert live.cli(*MOVE).stdout.startswith("Moved 1 ticket and ")

    live.model.will(says("I opened #2."))
    live.start().approve()
    assert live.state() == ("waiting", "review")


def test_the_old_file_is_refused_until_the_move_is_called_off(stopped):
    world, old = stopped, stopped.folder / ".signalbox" / "ledger.db"
    before = old.read_bytes()
    world.configure(data_dir="elsewhere", worker={"sandbox": "auto"})
    told = world.cli(*MOVE).stdout
    assert "now refuses to run on .signalbox/ledger.db, though not on any copy" in told and "Start no daemon" in told

    for settings in ({"database_url": f"sqlite:///{old}"}, {"database_url": None, "data_dir": None}):
        world.configure(**settings)
        for command in ("serve", "unpause", "backup"):
            result = world.cli(command)
            assert result.returncode == 1 and f"delete {old}.moved if" in result.stderr
    world.model.will(calls("ready"))
    findings = {each["check"]: each["detail"] for each in json.loads(world.cli("doctor", "--json").stdout)}
    assert "was moved to another database" in findings["database"]
    assert old.read_bytes() == before

    old.with_name("ledger.db.moved").unlink()
    world.model.will(says("Here again."))
    assert world.github.posts(world.start().request()) == ["Here again."]


def test_a_pause_moves_too_and_is_mentioned(stopped):
    stopped.cli("pause", "--reason", "an incident")
    stopped.configure(data_dir="elsewhere")

    assert "paused until `signalbox unpause`" in stopped.cli(*MOVE).stdout

    assert stopped.ledger.query(pause.current).why == "an incident"


def test_a_file_that_was_moved_is_from_then_on_only_a_backup(stopped):
    stopped.configure(data_dir="first")
    assert stopped.cli(*MOVE).returncode == 0
    stopped.configure(data_dir="second")

    assert "has already been moved" in stopped.cli(*MOVE).stderr

    assert "paused until" in stopped.cli("restore", ".signalbox/ledger.db").stdout


def test_a_daemon_cannot_start_once_the_file_has_been_read(configs, monkeypatch):
    (old, new), copy_file = configs, backups._copy_file

    def copy_and_start(source, target):
        copy_file(source, target)
        with pytest.raises(Problem, match="was being moved"), open_ledger(old):
            pass

    monkeypatch.setattr(backups, "_copy_file", copy_and_start)

    assert backups.restore(new, old.ledger_file, is_move=True).summary.startswith("1 ticket")


def test_a_daemon_that_was_already_starting_notices_the_move(configs, monkeypatch):
    (old, new), refuse_retired = configs, moving.refuse_retired

    def look_and_be_overtaken(file):
        refuse_retired(file)
        monkeypatch.setattr(moving, "refuse_retired", refuse_retired)
        backups.restore(new, file, is_move=True)

    monkeypatch.setattr(moving, "refuse_retired", look_and_be_overtaken)

    with pytest.raises(Problem, match="was moved"), open_ledger(old):
        pass


def test_a_move_that_was_interrupted_says_so_and_can_be_made_again(stopped, configs):
    old, _ = configs
    killed = os.environ | {"SIGNALBOX_CRASH_AT": "take_over.before_commit"}
    assert subprocess.run([SIGNALBOX, *MOVE], cwd=stopped.folder, env=killed).returncode == -signal.SIGKILL
    with pytest.raises(Problem, match="may not have arrived"), open_ledger(old):
        pass

    assert stopped.cli(*MOVE).stdout.startswith("Moved 1 ticket")


def test_a_mark_that_was_left_behind_alone_names_the_fix(stopped):
    stopped.configure(data_dir="elsewhere", worker={"sandbox": "auto"})
    stopped.cli(*MOVE)
    stopped.configure(data_dir=None)
    (stopped.folder / ".signalbox" / "ledger.db").rename(stopped.folder / "aside.db")
    stopped.model.will(calls("ready"))

    findings = {each["check"]: each for each in json.loads(stopped.cli("doctor", "--json").stdout)}

    assert "was moved to another database" in findings["database"]["detail"]
    assert "ledger.db.moved to have a new ledger here" in stopped.cli("restore", "aside.db").stderr


def test_a_file_that_cannot_be_written_moves_only_once_it_is_closed(stopped):
    old = stopped.folder / ".signalbox" / "ledger.db"
    stopped.configure(data_dir="elsewhere")
    with closing(sqlite3.connect(old)) as daemon:
        daemon.execute("SELECT * FROM tickets").fetchall()
        old.chmod(0o400)
        assert "may be open in another process" in as_its_plain_owner(stopped, *MOVE).stderr

    assert as_its_plain_owner(stopped, *MOVE).stdout.startswith("Moved 1 ticket")


def test_a_move_that_fails_leaves_nothing_beside_a_file_that_cannot_be_written(stopped):
    old = stopped.folder / ".signalbox" / "ledger.db"
    with closing(sqlite3.connect(old)) as newer, newer:
        newer.execute("UPDATE alembic_version SET version_num = 'future'")
    old.chmod(0o400)
    stopped.configure(data_dir="elsewhere")
    assert "from a newer Signalbox" in as_its_plain_owner(stopped, *MOVE).stderr
    assert list(old.parent.glob("ledger.db*")) == [old]


def test_a_folder_that_cannot_be_written_names_the_fix_and_its_ledger_is_copied_only_once_it_can(stopped):
    data = stopped.folder / ".signalbox"
    (stopped.folder / "latest").symlink_to(data / "ledger.db")
    with read_only(data):
        assert "give its files to the user who runs Signalbox" in as_its_plain_owner(stopped, "pause").stderr
        stopped.configure(data_dir="elsewhere")
        assert f"a copy of {data}/ledger.db* in" in as_its_plain_owner(stopped, "restore", "latest").stderr

    for number, (command, has_log) in enumerate([(MOVE[:2], False), (MOVE[:2], True), (MOVE, False)]):
        stopped.configure(data_dir=f"elsewhere-{number}")
        for left_over in data.glob("ledger.db-*"):
            left_over.unlink()
        if has_log:
            (data / "ledger.db-wal").touch()
        with read_only(data):
            assert f"run this as a user who can write {data}" in as_its_plain_owner(stopped, *command).stderr
        assert " 1 ticket and " in as_its_plain_owner(stopped, *command).stdout


def test_a_backup_that_is_moved_stays_as_it_was(live):
    live.cli("backup", "backup.db")
    before = (live.folder / "backup.db").read_bytes()
    live.configure(data_dir="elsewhere")

    assert "Start no daemon on the old ledger" in live.cli("restore", "backup.db", "--move").stdout

    assert [file.read_bytes() for file in live.folder.glob("backup.db*")] == [before]
