import asyncio
import os
import shutil

import pytest

from signalbox.demo.remote import run_git
from tickets.db.ledger import Refusal
from worker.workspace.search import run


@pytest.fixture
def workspace(tools):
    tools.put("src/[id]/page.tsx", "Needle\n")
    return tools.workspace


def search(workspace, pattern, path=""):
    return asyncio.run(run.search(workspace, pattern, path))


def test_a_bad_pattern_is_an_error_result(tools):
    assert tools("search", pattern="greet(").startswith(
        "Error: The pattern is not a Python regular expression: missing )"
    )


@pytest.mark.slow
def test_names_case_context_and_other_agents_options_each_take_one_call(tools):
    tools.put("build/out.js", "a\nNeedle(\nb\nc\n")
    cases = [
        ("search", {"path": "*.PY"}, "src/app.py\ntop.py"),
        ("Glob", {"pattern": "**/*.py", "path": "src"}, "src/app.py"),
        ("search", {"pattern": "hay", "context": "1"}, "src/app.py\n1: hay\n2- needle = 1"),
        ("search", {"pattern": "^[ac]", "path": "build", "after": 1}, "build/out.js\n1: a\n2- Needle(\n--\n4: c"),
        ("Grep", {"pattern": "NEEDLE", "-i": True, "glob": "!src", "-n": True}, "top.py\n1: needle"),
        ("grep", {"pattern": "e(", "literal": True, "path": "build", "-A": 1}, "build/out.js\n2: Needle(\n3- b"),
        ("Grep", {"pattern": "y.n", "multiline": True, "type": "py", "output_mode": "count"}, "src/app.py: 2"),
        ("Grep", {"pattern": "hay", "offset": 0}, "src/app.py\n1: hay"),
        ("Grep", {"pattern": "hay|needle", "offset": 1}, "src/app.py\n2: needle = 1\n\ntop.py\n1: needle"),
        ("Grep", {"pattern": "hay|needle", "offset": 1, "output_mode": "count"}, "top.py: 1"),
        ("Glob", {"pattern": "*.py", "offset": 1}, "top.py"),
    ]
    assert [tools(name, **arguments) for name, arguments, _ in cases] == [found for _, _, found in cases]


def test_new_files_are_searched_and_binary_ignored_and_deleted_ones_are_not(workspace):
    (workspace.files / "build").mkdir()
    (workspace.files / "top.py").unlink()
    new = {"build/out": b"needle", "blob": b"\0needle", "crlf": b"\xef\xbb\xbfneedle\r\n", "big": b"x" * 5_000_001}
    for name, content in (new | {"wide": "needle".encode("utf-16"), os.fsdecode(b"caf\xe9"): b"needle"}).items():
        (workspace.files / name).write_bytes(content)
    assert search(workspace, "^needle$").split("\n\n") == [
        "caf\\udce9\n1: needle",
        "crlf\n1: needle",
        "wide\n1: needle",
        "[Over 5,000,000 bytes, and not searched: big]",
    ]


@pytest.mark.slow
def test_a_path_is_a_folder_a_file_or_a_glob(workspace):
    (workspace.scratch / "log.txt").write_text("needle")
    cases = {
        "./src/": ["src/[id]/page.tsx", "src/app.py"],
        "/workspace/src/[id]": ["src/[id]/page.tsx"],
        "app.py": ["src/app.py"],
        "**/*.py": ["src/app.py", "top.py"],
        "src/**/*.{py,tsx}": ["src/[id]/page.tsx", "src/app.py"],
        "$SCRATCH": ["$SCRATCH/log.txt"],
    }
    for path, expected in cases.items():
        assert [group.split("\n")[0] for group in search(workspace, "(?i)needle", path).split("\n\n")] == expected


def test_it_follows_no_link_and_runs_nothing_from_the_checkout(workspace, tmp_path):
    outside, marker = tmp_path / "outside", tmp_path / "ran"
    outside.mkdir()
    (outside / "app.py").write_text("private")
    shutil.rmtree(workspace.files / "src")
    (workspace.files / "src").symlink_to(outside)
    (workspace.files / "link").symlink_to(outside / "app.py")
    (workspace.files / "top.py").unlink()
    os.mkfifo(workspace.files / "top.py")
    (workspace.files / "json.py").write_text(f"open({str(marker)!r}, 'w')")
    run_git(workspace.files, "init", "-q", "nested")
    run_git(workspace.files / "nested", "config", "core.fsmonitor", f"touch {marker}")
    assert search(workspace, "^private") == "Nothing matches." and not marker.exists()
    for path in (str(outside), "../../outside", "$SCRATCH/../../outside"):
        with pytest.raises(Refusal, match="No file fits"):
            search(workspace, "private", path)


def test_a_secret_is_masked_by_what_stands_around_it_in_its_file(tools):
    secret = "k3Jd9sLq0P" + "zXw7Vb2Nm5"
    pair = f"- name: DB_PASSWORD\n  value: {secret}\n"
    tools.put("s/far.yaml", "# é\n" * 9_000 + pair + "\n" * 40_000 + pair)
    tools.put("s/long", f"DB_PASSWORD={secret} {'é' * 40} value")
    tools.put("s/longer", f"DB_PASSWORD={secret} {'é' * 40} value {'x ' * 200}")
    tools.put("s/netrc", f"machine a.example\nlogin bob\npassword {secret}\n")
    alone = tools("search", pattern="value|^password", path="s")
    around = tools("search", pattern="name:|login", path="s", context=1)
    assert (alone.count("[redacted]"), around.count("[redacted]")) == (5, 3)
    assert f"1: …[redacted] {'é' * 40} value" in alone and "2: login bob\n3- password [redacted]" in around
    assert "9002:   value: [redacted]\n49004:   value: [redacted]\n" in alone and secret[-5:] not in alone + around
    assert "how you are shown a secret" in tools("write_file", path="copy.yaml", content="  value: [redacted]\n")


def test_output_is_capped_and_says_so(workspace):
    for number in range(9):
        (workspace.files / f"{number}.txt").write_text(f"{'x' * 5000}pin{'y' * 5000}\n" * 30)
    found = search(workspace, "pin")
    assert found.count("xpiny") == 100 and max(map(len, found.split("\n"))) < 210
    assert "[and 10 more in this file]" in found and "Stopped at 100 lines" in found


@pytest.mark.slow
def test_a_pattern_that_never_ends_is_stopped_and_keeps_what_it_found(workspace, monkeypatch):
    monkeypatch.setattr(run, "SECONDS", 1)
    (workspace.files / "a.txt").write_text("aaa")
    (workspace.files / "b.txt").write_text("a" * 80 + "!")
    assert search(workspace, "^(a+)+$").startswith("a.txt\n1: aaa\n\n[Stopped after 1 seconds, unfinished.")
