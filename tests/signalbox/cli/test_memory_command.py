"""`signalbox memory`, as the operator runs it."""

import json
import subprocess
import sys

import pytest

from signalbox.cli import main
from tests.support.builders.memory import FACT


@pytest.fixture
def memory(tmp_path, monkeypatch, capsys):
    """Returns the output, or the error of a command that `fails`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("adapters.logs.configure_logging", lambda level: None)  # it would outlive the captured stream

    def run(*args, fails=False):
        monkeypatch.setattr(sys, "argv", ["signalbox", "memory", *args])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        assert bool(ended.value.code) == fails, output.err
        return output.err if fails else output.out

    return run


def test_import_list_search_export_and_forget(memory, tmp_path):
    assert memory("--json") == "[]\n"
    (tmp_path / "facts.md").write_text(f"## acme/api\n- {FACT}\n## acme/web\n- [red]Staging\x1b[2J is shared\n")
    assert "2 added." in memory("import", "facts.md")
    assert "[red]Staging\\x1b[2J is shared" in memory() and FACT not in memory("list", "--repo", "Acme/Web")
    [found] = json.loads(memory("--repo", "acme/api", "search", "staging", "ports", "--json"))
    assert (found["text"], found["repo"], found["source"], found["confidence"]) == (FACT, "acme/api", "operator", 1)

    assert "give --force" in memory("export", "facts.md", fails=True)
    memory("export", "all.md")
    assert ((tmp_path / "all.md").read_text(), (tmp_path / "all.md").stat().st_mode & 0o777) == (
        memory("export"),
        0o600,
    )

    assert "acme/web has no fact" in memory("forget", found["id"], "--repo", "acme/web", fails=True)
    assert memory("forget", found["id"].lower()) == f"Forgot {found['id']}: {FACT}\n"
    assert memory("search", "ports") == "No fact matches.\n"


def test_a_file_with_a_mistake_imports_nothing(memory, tmp_path):
    (tmp_path / "facts.md").write_text(f"- {FACT}\nUse pnpm\n")
    assert "facts.md: line 2: " in memory("import", "facts.md", "--repo", "acme/api", fails=True)
    assert "cannot read absent.md" in memory("import", "absent.md", fails=True)
    assert memory() == "No facts yet.\n"


def test_help_loads_no_database_library():
    code = "import sys, signalbox.cli; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", code], check=False).returncode == 0
