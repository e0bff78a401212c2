"""What only bubblewrap has to get right: the host's tools, its private folders, and ordinary users."""

import asyncio
import multiprocessing
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.harnesses.sandbox import NOBODY, SECRET, SandboxHarness, workspace
from worker.sandbox.base import SandboxError
from worker.sandbox.bubblewrap import engine as bubblewrap
from worker.sandbox.bubblewrap import mounts
from worker.sandbox.bubblewrap.cgroups import Cgroup
from worker.sandbox.choose import choose_engine

pytestmark = pytest.mark.parametrize("kind", ["bubblewrap"])


def test_the_hosts_tools_work(harness):
    result = harness.run("awk 'BEGIN { print 6 * 7 }' && whoami && getent hosts localhost >/dev/null")
    assert (result.output, result.exit_code) == ("42\nsignalbox\n", 0)


def test_a_command_inherits_no_open_file_and_cannot_make_namespaces(harness):
    files, namespace = harness.run("ls /proc/$$/fd; :", "unshare --user true")
    assert files.output.split() == ["0", "1", "2"]
    assert "unshare failed" in namespace.output


def test_private_folders_among_the_tools_are_masked(settings, tmp_path, monkeypatch):
    system = tmp_path / "usr"
    data_dir, home = system / "data", system / "home"
    spec = workspace(data_dir / "workspace")
    home.mkdir()
    for file, text in ((data_dir / "ledger", SECRET), (home / "key", SECRET), (system / "tool", "visible")):
        file.write_text(text)
    (tmp_path / "link").symlink_to(data_dir)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setattr(mounts, "SYSTEM", (*mounts.SYSTEM, str(system)))
    engine = asyncio.run(choose_engine(settings, tmp_path / "link"))
    assert SandboxHarness(engine, spec).run(f"find {system} -type f -exec cat {{}} +").output == "visible"


def test_the_config_beside_data_dir_is_masked(settings, tmp_path, monkeypatch):
    installed = tmp_path / "usr" / "signalbox"
    spec = workspace(installed / ".signalbox" / "workspace")
    (installed / "signalbox.toml").write_text(SECRET)
    monkeypatch.setattr(mounts, "SYSTEM", (*mounts.SYSTEM, str(installed.parent)))
    engine = asyncio.run(choose_engine(settings, installed / ".signalbox"))
    assert SandboxHarness(engine, spec).run(f"find {installed}").output == f"{installed}\n"


def test_a_sandbox_that_cannot_start_is_not_taken_for_a_failed_command(harness):
    with pytest.raises(SandboxError, match=r"bubblewrap could not start .*absent"):
        SandboxHarness(harness.engine, replace(harness.spec, files=harness.spec.files / "absent")).run("true")


def test_an_ordinary_user_owns_the_files_and_is_bound_by_the_process_rlimit(settings, monkeypatch):
    monkeypatch.setattr(bubblewrap, "usable_cgroup", lambda _: Cgroup({}))
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        limits, within, beyond, is_owner = pool.submit(_as_an_ordinary_user, settings).result()
    assert "processes 40 (rlimit)" in limits
    assert within.exit_code == 0 and is_owner
    assert "fork" in beyond.output


def _as_an_ordinary_user(settings):
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    with TemporaryDirectory(dir="/tmp") as folder:
        engine, spec = asyncio.run(choose_engine(settings, Path(folder))), workspace(Path(folder))
        commands = (f"touch new; sh -c 'for i in $(seq {count}); do sleep 300 & done'" for count in (30, 60))
        within, beyond = SandboxHarness(engine, spec).run(*commands)
        return engine.limits, within, beyond, (spec.files / "new").stat().st_uid == os.getuid()


def test_node_starts_under_the_memory_rlimit(settings, data_dir, spec, monkeypatch):
    if not shutil.which("node", path=mounts.PATH):
        pytest.skip("needs node under /usr")
    monkeypatch.setattr(bubblewrap, "usable_cgroup", lambda _: Cgroup({}))
    engine = asyncio.run(choose_engine(settings.model_copy(update={"memory_mb": 512}), data_dir))
    assert SandboxHarness(engine, spec).run("node -p '6 * 7'").output == "42\n"
