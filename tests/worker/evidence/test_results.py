"""What is read of a check's tests: from real pytest, unittest and node:test, and from samples of other runners."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.support.rig.parts import program
from worker.evidence import report_files, results
from worker.setup import package_managers


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "a home"
    folder.mkdir()
    results.prepare(folder)
    return folder


@pytest.fixture
def check(tmp_path, home):
    def run(command, files):
        for name, text in {".git/HEAD": "", **files}.items():
            (tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "checkout" / name).write_text(text)
        env = {"HOME": home, "PATH": os.environ["PATH"], "PYTHON": sys.executable}
        command = results.prepare(home) + command
        ended = subprocess.run(f"exec 2>&1; {command}", shell=True, cwd=tmp_path / "checkout", env=env, stdout=-1)
        return results.read(home, ended.stdout.decode())

    return run


PYTEST = """
import os, sys, pytest
def test_bad(): assert False
class TestSum:
    @pytest.mark.parametrize("text", ["a b"])
    def test_good(self, text): pass
@pytest.mark.xfail
def test_known(): assert False
"""
UNCHANGED = """
def test_unchanged():
    assert "PYTEST_ADDOPTS" not in os.environ and "PYTHONPATH" not in os.environ
    assert "/" not in sys.path
"""
PYTEST_VERDICTS = {
    "test_a.py": "failed",
    "test_b.py::test_bad": "failed",
    "test_b.py::TestSum::test_good[a b]": "passed",
    "test_b.py::test_known": "skipped",
}


def test_runs_of_pytest_add_up_and_go_on_past_failures(check):
    files = {"api/test_a.py": "import absent", "api/test_b.py": PYTEST + UNCHANGED, "web/conftest.py": "import absent"}
    found = check('cd api; $PYTHON -m pytest -qx "--junitxml=$TEST_REPORTS/own.xml"; $PYTHON -m pytest ../web', files)
    assert found.tests == {f"api/{name}": verdict for name, verdict in PYTEST_VERDICTS.items()} | {
        "api/test_b.py::test_unchanged": "passed",
        "web/conftest.py": "failed",
    }
    assert (found.runner, found.passed, found.failed, found.skipped) == ("pytest", 2, 3, 1)


def test_pytest_names_its_tests_without_the_plugin_too(check):
    command = "PYTHONPATH=. PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $PYTHON -m pytest -q"
    assert check(command, {"test_a.py": "import absent", "test_b.py": PYTEST}).tests == PYTEST_VERDICTS


UNITTEST = '''
import sys, unittest
class A(unittest.TestCase):
    def test_noisy(self):
        """It has a description."""
        print("noise", end="", file=sys.stderr)
    def test_parts(self):
        for part in range(3):
            with self.subTest(part): self.assertEqual(part, 0)
    @unittest.expectedFailure
    def test_today(self): self.fail()
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_never(self): pass
'''


def test_unittest_gives_names_if_it_is_verbose_and_the_same_totals_if_not(check):
    files = {"test_a.py": UNITTEST, "test_b.py": "import absent"}
    verbose, quiet = (check(f"$PYTHON -m unittest {option}", files) for option in ("-v", ""))
    assert verbose.tests == {
        "test_a.A.test_noisy": "passed",
        "test_a.A.test_parts": "failed",
        "test_a.A.test_today": "skipped",
        "test_a.B.setUpClass": "failed",
        "test_b": "failed",
    }
    assert quiet == verbose.model_copy(update={"tests": {}, "failures": quiet.failures})
    assert {*quiet.failures} == {name for name, verdict in verbose.tests.items() if verdict == "failed"}


NODE = """
const { describe, it } = require("node:test");
describe("sum", () => {
  it("adds", () => { throw new Error(); });
  it("adds", () => require("assert").equal(process.env.NODE_OPTIONS, "--no-warnings"));
  it.todo("rounds");
});
"""


def test_node_reports_each_test_once_although_the_command_sets_its_options_and_prints_tap(check, home):
    program("node")
    package_managers.prepare(home)
    subprocess.run([home / ".tools/bin/install-tool", "node"], env={**os.environ, "HOME": home}, check=True)
    files = {"a.test.js": "require('absent')", "b.test.js": NODE, "c.test.js": "process.kill(process.pid, 9)"}
    assert check("NODE_OPTIONS=--no-warnings node --test --test-reporter=tap", files).tests == {
        "a.test.js": "failed",
        "b.test.js::sum > adds": "passed",
        "b.test.js::sum > adds (2)": "failed",
        "b.test.js::sum > rounds": "skipped",
        "c.test.js": "failed",
    }


TAPE = """TAP version 13
# sum
ok 1 is equal
not ok 2 is whole
  ---
    actual: |-
    ok 9 only quoted
  ...
not ok 3 rounds # TODO later
1..3
"""
NESTED_TAP = """TAP version 14
# Subtest: a.js
    \x1b[32mok 1 - good\x1b[0m # time=3ms
    1..1
not ok 1 - a.js # time=9ms
ok 2 - b.js # SKIP no database
"""
GO = """--- FAIL: TestA (0.00s)
    --- PASS: TestA/x (0.00s)
noise--- SKIP: TestB (0.01s)
FAIL\tex/a\t0.003s
FAIL\tex/b [build failed]
"""
GO_EVENTS = [{"Action": "pass", "Package": "ex/a", "Test": "TestA"}, {"Action": "pass", "Package": "ex/a"}]
CARGO = """     Running unittests src/lib.rs (target/debug/deps/sum-0a1b)
test adds ... FAILED
test rounds ... ignored, slow
test result: FAILED. 0 passed; 1 failed; 1 ignored; 0 measured
   Doc-tests sum
test src/lib.rs - f (line 3) ... ok
test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured
"""
BUN = "a.test.ts:\n(pass) sum > adds [0.12ms]\n(fail) rounds\n\n1 tests failed:\n(fail) rounds\n"


@pytest.mark.parametrize(
    ("output", "passed", "failed", "skipped"),
    [
        (TAPE, ["sum > is equal"], ["sum > is whole"], ["sum > rounds"]),
        (NESTED_TAP, ["a.js > good"], ["a.js"], ["b.js"]),
        ("1..2\nok 1 starts\nnot ok 2 stops\n", ["starts"], ["stops"], []),
        ("a test: 1..1\nb:test: 1..1\na test: ok 1 x\nb:test: not ok 1 x\n", ["a test::x"], ["b:test::x"], []),
        (GO, ["ex/a::TestA/x"], ["ex/a::TestA", "ex/b"], ["ex/a::TestB"]),
        ("\n".join(map(json.dumps, GO_EVENTS)), ["ex/a::TestA"], [], []),
        (CARGO, ["sum::src/lib.rs - f"], ["sum::src/lib.rs::adds"], ["sum::src/lib.rs::rounds"]),
        (BUN, ["a.test.ts::sum > adds"], ["a.test.ts::rounds"], []),
    ],
    ids=["tape", "tap", "bats", "workspaces", "go", "go-json", "cargo", "bun"],
)
def test_printed_tests_are_named(home, output, passed, failed, skipped):
    found = results.read(home, output)
    lists = {"passed": passed, "failed": failed, "skipped": skipped}
    assert found.tests == {name: verdict for verdict, names in lists.items() for name in names}
    assert (found.passed, found.failed, found.skipped) == (len(passed), len(failed), len(skipped))


@pytest.mark.parametrize(
    ("output", "totals"),
    [
        ("== 1 failed, 5 passed, 2 xfailed, 3 warnings, 1 error in 0.12s ==\n2 passed in 1.00s", (7, 2, 2)),
        ("Tests:       1 failed, 1 todo, 4 passed, 6 total", (4, 1, 1)),
        ("  Total:     7\n  Passed:    6\n  Skipped:   2\n", (6, 1, 2)),
        ("9 specs, 1 failure, 2 pending specs", (6, 1, 2)),
        ("..i\ntest result: ok. 2 passed; 0 failed; 1 ignored; 0 measured", (2, 0, 1)),
        ("ok\nok 1 thing\nall tests pass\n71 modules in 1.20s\nok  \tex/a\t0.1s", None),
    ],
)
def test_printed_totals_are_counted(home, output, totals):
    found = results.read(home, output)
    assert (found and (found.passed, found.failed, found.skipped)) == totals


JUNIT = """<testsuites><testsuite name="Sum" file="/workspace/sum_spec.rb">
<testcase name="adds"/><testcase name="rounds"><error/></testcase>
<testcase classname="Big" name="x"><skipped/></testcase>
</testsuite></testsuites>"""


def test_junit_xml_is_read_and_every_bad_report_is_left_out(home, tmp_path, monkeypatch):
    monkeypatch.setattr(report_files, "MAX_REPORT_BYTES", 1_000)
    reports = home / ".checks/reports"
    (tmp_path / "outside.xml").write_text(JUNIT)
    (reports / "link.xml").symlink_to(tmp_path / "outside.xml")
    os.mkfifo(reports / "pipe.xml")
    for name, text in {
        "good.xml": JUNIT,
        "large.xml": JUNIT + " " * 1_000,
        "cut.xml": JUNIT[:-5],
        "entities.xml": f'<!DOCTYPE a [<!ENTITY b "c">]>{JUNIT}',
        "encoding.xml": f'<?xml version="1.0" encoding="none"?>{JUNIT}',
        "deep.json": "[" * 900,
        "odd.json": '{"runner": "all is well", "tests": [["a", "passed"]]}',
    }.items():
        (reports / name).write_text(text)
    assert results.read(home, "").tests == {
        "sum_spec.rb::Sum::adds": "passed",
        "sum_spec.rb::Sum::rounds": "failed",
        "sum_spec.rb::Big::x": "skipped",
    }


def test_the_next_command_starts_with_no_report_and_follows_no_link(home, tmp_path):
    (home / ".checks/reports/old.xml").write_text(JUNIT)
    (home / ".checks").rename(tmp_path / "outside")
    (home / ".checks").symlink_to(tmp_path / "outside")
    assert results.prepare(home) and results.read(home, "") is None
    assert (tmp_path / "outside/reports/old.xml").exists()


def test_long_lines_are_read_quickly_and_keep_different_names(home):
    starts = ("ok 1 ", "test ", " Running a (", "error: could not compile `a` (", "--- PASS: ", "a (", "1 ", "(pass) ")
    lines = [start + part * 2_000 for start in starts for part in (" ", "a/", "-a", "test", " ... ", "# ", "1 a, ")]
    started = time.process_time()
    results.read(home, "\n".join(["1..1", "a.js:", *lines * 20]))
    assert time.process_time() - started < 2

    found = results.read(home, f"1..2\nok 1 {'a' * 900}b\nok 2 {'a' * 900}c")
    assert [len(name) for name in found.tests] == [results.MAX_NAME] * 2


@pytest.mark.parametrize(
    ("output", "runner"),
    [
        ("  7 passing (2s)\n  1 pending\n  2 failing\n", "mocha"),
        ("2 of 9 tests failed (1 skipped)\nTest duration: 5 ms\n", "lab"),
    ],
)
def test_totals_are_read_where_no_reporter_can_be_added(home, output, runner):
    found = results.read(home, output)
    assert (found.runner, found.passed, found.failed, found.skipped) == (runner, 7, 2, 1)
