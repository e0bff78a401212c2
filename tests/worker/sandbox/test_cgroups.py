"""Version 2 of cgroups, against plain folders: these show what is written, not what the kernel makes of it."""

import os

import pytest

from tests.support.harnesses.sandbox import SMALL
from worker.sandbox.bubblewrap.cgroups import usable_cgroup
from worker.sandbox.limits import Limits


@pytest.fixture
def own(tmp_path):
    folder = tmp_path / "fs" / "signalbox.service"
    folder.mkdir(parents=True)
    (folder / "cgroup.controllers").write_text("cpu memory pids\n")
    (folder / "cgroup.subtree_control").write_text("")
    (tmp_path / "cgroup").write_text("0::/slice/signalbox.service\n")
    (tmp_path / "mountinfo").write_text(f"30 20 0:26 /slice {tmp_path}/fs rw shared:4 - cgroup2 cgroup2 rw\n")
    return folder


def test_a_daemon_with_a_cgroup_to_itself_moves_aside_and_sets_limits(own, tmp_path):
    (own / "cgroup.procs").write_text(f"{os.getpid()}\n")
    cgroup = usable_cgroup(SMALL, tmp_path)
    cgroup.child("sandbox").create(Limits(SMALL, frozenset(cgroup.folders)))
    assert (own / "signalbox.daemon" / "cgroup.procs").read_text() == str(os.getpid())
    written = {file.name: file.read_text() for file in (own / "sandbox").iterdir()}
    assert written == {"memory.max": "100663296", "pids.max": "40", "cpu.max": "100000 100000"}


def test_a_cgroup_that_is_shared_is_left_alone(own, tmp_path):
    (own / "cgroup.procs").write_text(f"{os.getppid()}\n{os.getpid()}\n")
    assert not usable_cgroup(SMALL, tmp_path).folders
    assert (own / "cgroup.subtree_control").read_text() == ""
    assert not (own / "signalbox.daemon").exists()
