"""`--help`, `--version` and shell completion, through the installed command."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from signalbox.cli.help import TASKS
from tests.docs.pages import COMMAND, ROOT
from tests.support.rig.parts import program


def shell(script, home):
    """The `exit` keeps bash as the command's parent, which is how Typer learns which shell to complete for."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [program("bash"), "--norc", "-ec", f"{script}; exit"]
    done = subprocess.run(command, env={"PATH": path, "HOME": str(home)}, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_version_is_the_projects(tmp_path):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert shell("signalbox --version", tmp_path) == f"signalbox {version}\n"


def test_help_lists_each_command_once_under_its_task(tmp_path):
    sections = [part.splitlines() for part in shell("signalbox --help", tmp_path).split("\n\n")[-len(TASKS) :]]
    assert {title[:-1]: tuple(row.split()[0] for row in rows) for title, *rows in sections} == TASKS
    assert sorted(name for names in TASKS.values() for name in names) == sorted(COMMAND.commands)
    assert [row for rows in sections for row in rows if row.endswith("...")] == []


def test_help_imports_no_slow_library(tmp_path):
    log = shell("PYTHONPROFILEIMPORTTIME=1 signalbox --help 2>&1", tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"importlib.metadata", "pydantic", "rich", "sqlalchemy"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ba", {"backtest", "backup"}), ("token re", {"revoke"}), ("resume --as", {"--assume-sent"})],
)
def test_bash_completes_once_completion_is_installed(tmp_path, typed, offered):
    shell("signalbox --install-completion", tmp_path)
    tab = f"COMP_WORDS=(signalbox {typed}); COMP_CWORD={len(typed.split())}; _signalbox_completion signalbox"
    assert set(shell(f'. ~/.bashrc; {tab}; echo "${{COMPREPLY[@]}}"', tmp_path).split()) == offered
