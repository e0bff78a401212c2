"""What a command can see and change, in each real sandbox."""

import os
import socket
import subprocess

import pytest

from tests.support.harnesses.sandbox import SECRET
from tests.support.rig.parts import program


@pytest.fixture
def git_dir(spec):
    folder = spec.files.parent / "git"
    (spec.files / "tracked").write_text("old\n")
    git = [
        program("git"),
        f"--git-dir={folder}",
        f"--work-tree={spec.files}",
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@b",
    ]
    environment = {"GIT_CONFIG_GLOBAL": os.devnull}
    for step in ("init", "config --unset core.worktree", "add tracked", "commit -m First"):
        subprocess.run([*git, *step.split()], cwd=spec.files, env=environment, check=True, capture_output=True)
    (spec.files / ".git").mkdir()
    return folder


def test_a_listener_on_the_host_is_out_of_reach(harness):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        port = listener.getsockname()[1]
        connecting, routes = harness.run(f"busybox nc 127.0.0.1 {port}", "tail -n +2 /proc/net/route", seconds=10)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "Connection refused" in connecting.output
    assert (routes.exit_code, routes.output) == (0, "")


def test_the_hosts_environment_is_in_no_process(harness):
    result = harness.run(
        "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline >/scratch/seen; env >/scratch/own; touch ~/file"
    )
    assert result.exit_code == 0
    seen = (harness.spec.scratch / "seen").read_text()
    assert "SCRATCH=/scratch" in seen and SECRET not in seen and "pytest" not in seen.replace("/pytest-", "")
    own = (harness.spec.scratch / "own").read_text().splitlines()
    assert {"SCRATCH=/scratch", "HOME=/scratch", "PYTHONDONTWRITEBYTECODE=1"} <= set(own)


def test_the_hosts_files_are_out_of_sight(harness, data_dir, tmp_path):
    planted = [data_dir / "ledger.sqlite", tmp_path / "signalbox.toml"]
    for file in planted:
        file.write_text(SECRET)
    paths = [*planted, __file__, os.path.expanduser("~"), "/etc/shadow", "/etc/ssh", "/etc/ssl/private"]  # noqa: PTH111
    checks = [f"[ -e {prefix}{path} ] && echo {path}" for path in paths for prefix in ("", "/proc/1/root")]
    assert harness.run("; ".join([*checks, "[ -e /proc/1/root/workspace ] && echo end"])).output == "end\n"


def test_a_command_has_no_privileges_and_can_gain_none(harness):
    status, kernel = harness.run("cat /proc/self/status", "true >>/proc/sys/kernel/hostname")
    fields = dict(line.split(":\t") for line in status.output.splitlines() if line.startswith(("Cap", "NoNew")))
    assert {int(fields[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {0}
    assert fields["NoNewPrivs"] == "1"
    assert "Read-only file system" in kernel.output or "Permission denied" in kernel.output


def test_only_the_workspace_scratch_and_tmp_can_be_written(harness):
    folders = "/ /bin /etc /usr /workspace /scratch /tmp"
    attempt = 'rm "$(mktemp -p $folder)" && echo $folder'
    result = harness.run(f"for folder in {folders}; do {attempt}; done 2>/dev/null; echo a >new; echo b >~/new")
    assert result.output.split() == ["/workspace", "/scratch", "/tmp"]
    written = [harness.spec.files / "new", harness.spec.scratch / "new"]
    assert [file.read_text() for file in written] == ["a\n", "b\n"]
    assert {(file.stat().st_uid, file.stat().st_gid) for file in written} == {(os.getuid(), os.getgid())}


def test_a_read_only_workspace_can_be_built_in_a_scratch_copy(harness, git_dir):
    refused, copied = harness.run("echo new >tracked", "cp tracked $SCRATCH", writable=False, git_dir=git_dir)
    assert "Read-only file system" in refused.output
    assert copied.exit_code == 0
    assert (harness.spec.files / "tracked").read_text() == (harness.spec.scratch / "tracked").read_text() == "old\n"


def test_git_can_read_its_directory_and_nothing_can_change_it(harness, git_dir):
    reading, writing, moving = harness.run(
        "echo new >tracked && git status --short && git diff && git log --format=%s",
        "echo x >>.git/config",
        "mv .git elsewhere",
        git_dir=git_dir,
    )
    assert reading.exit_code == 0
    assert {" M tracked", "-old", "+new", "First"} <= set(reading.output.splitlines())
    assert "Read-only file system" in writing.output
    assert "busy" in moving.output


def test_text_and_exit_codes_pass_through_unchanged(harness):
    quoted, failed, long = harness.run(
        """printf '%s\\n' "it's {é} $#"; echo error >&2; cat; echo last""", "exit 42", ": " + "x" * 99_000
    )
    assert (quoted.output, quoted.exit_code, quoted.ended_by) == ("it's {é} 0\nerror\nlast\n", 0, None)
    assert (failed.output, failed.exit_code, failed.ended_by) == ("", 42, None)
    assert long.exit_code == 0
