"""A ledger that is moved carries on in its new database, and only there."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from signalbox.demo.script import calls, says
from tests.rig.daemons import SIGNALBOX
from tests.rig.parts import program
from tickets import pause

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
    live.daemon.stop()

    assert live.cli(*MOVE).stdout.startswith("Moved 1 ticket and ")

    live.model.will(says("I opened #2."))
    live.start().approve()
    assert live.state() == ("waiting", "review")


def test_the_old_file_is_refused_until_the_move_is_called_off(stopped):
    world, old = stopped, stopped.folder / ".signalbox" / "ledger.db"
    before = old.read_bytes()
    world.configure(data_dir="elsewhere", worker={"sandbox": "auto"})
    assert "now refuses to run on .signalbox/ledger.db" in world.cli(*MOVE).stdout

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

    assert stopped.ledger.query(pause.standing).why == "an incident"


def test_a_move_that_was_discarded_can_be_made_again(stopped):
    for place in ("first", "second"):
        stopped.configure(data_dir=place)
        assert stopped.cli(*MOVE).returncode == 0

    assert (len(stopped.tickets), stopped.ledger.query(pause.standing)) == (1, None)


def test_a_file_that_cannot_be_written_moves_only_once_it_is_closed(stopped):
    old = stopped.folder / ".signalbox" / "ledger.db"
    stopped.configure(data_dir="elsewhere")
    with closing(sqlite3.connect(old)) as daemon:
        daemon.execute("SELECT * FROM tickets").fetchall()
        old.chmod(0o400)
        assert "may be open in another process" in as_its_plain_owner(stopped, *MOVE).stderr

    assert as_its_plain_owner(stopped, *MOVE).stdout.startswith("Moved 1 ticket")


def test_a_folder_that_cannot_be_written_names_the_fix(stopped):
    data = stopped.folder / ".signalbox"
    data.chmod(0o500)
    try:
        assert "give its files to the user who runs Signalbox" in as_its_plain_owner(stopped, "pause").stderr
    finally:
        data.chmod(0o700)


def test_a_backup_that_is_moved_stays_as_it_was(live):
    live.cli("backup", "backup.db")
    before = (live.folder / "backup.db").read_bytes()
    live.configure(data_dir="elsewhere")

    assert "Start no daemon on the old ledger" in live.cli("restore", "backup.db", "--move").stdout

    assert [file.read_bytes() for file in live.folder.glob("backup.db*")] == [before]
