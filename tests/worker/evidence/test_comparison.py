"""Runs are written as words: `a` passed, `!a` failed and `?a` was skipped. A number is the exit code."""

from pathlib import Path

import pytest

from worker.evidence import comparison, paths, results
from worker.evidence.results import Results
from worker.evidence.runs import Check, Run, better_of


def check(words, command="test"):
    if words == "hangs":
        return Check(command=command, exit_code=None, ended_by="the time limit of 5 seconds")
    named = [word for word in words.split() if not word.isdigit() and word != "totals"]
    tests = {word.lstrip("!?"): {"!": "failed", "?": "skipped"}.get(word[0], "passed") for word in named}
    totals = {verdict: list(tests.values()).count(verdict) for verdict in ("passed", "failed", "skipped")}
    results = Results(runner="tap", tests={} if "totals" in words else tests, **totals) if tests else None
    code = next((int(word) for word in words.split() if word.isdigit()), int(bool(totals["failed"])))
    return Check(command=command, exit_code=code, results=results)


def run(words):
    return Run(checks=tuple(check(each.strip(), f"check {n}") for n, each in enumerate(words.split("|")) if each))


@pytest.mark.parametrize(
    ("base", "now", "status", "reason"),
    [
        ("a b", "a b c", "passed", None),
        ("0", "0", "passed", None),
        ("a !b", "a b", "passed", None),
        ("", "a", "passed", None),
        ("a b", "a !b", "failed", "1 new failure: `b`."),
        ("a b", "a !b 0", "failed", "`b`"),
        ("a !b", "!a b", "failed", "`a`"),
        ("a !b", "a !b !c", "failed", "`c`"),
        ("a b", "a b 1", "failed", "exit code 1, and passes on the base"),
        ("a !b", "2", "failed", "worse than on the base"),
        ("a !b", "a b 2", "failed", "worse than on the base"),
        ("0", "1", "failed", "exit code 1"),
        ("", "1", "failed", "no result to compare with"),
        ("hangs", "1", "failed", "no result to compare with"),
        ("totals a !b", "totals !a !b", "failed", "reported 2 failures"),
        ("0|a", "hangs|!a", "failed", "`a`"),
        ("a !b", "a !b c", "already_failing", "`b`"),
        ("totals a !b", "totals a !b", "already_failing", "base commit too"),
        ("1", "1", "already_failing", "could hide a new failure"),
        ("a|127", "a|127", "already_failing", "check 1"),
        ("a", "hangs", "timed_out", "the time limit of 5 seconds"),
        ("127", "127", "not_run", "the sandbox lacks"),
        ("a", "0", "not_run", "ran no test"),
        ("a", "?a", "not_run", "ran no test"),
    ],
)
def test_a_status_is_what_the_change_did(base, now, status, reason):
    found, why = comparison.status_of(run(now), run(base))
    assert found == status and (reason in why if reason else why is None)


@pytest.mark.parametrize(
    ("base", "now", "notes"),
    [
        ("a ?b", "a ?b c", []),
        ("a[0x]", "a[0y] a[1x]", []),
        ("a[0x]", "a[0y]", ["1 test deleted or renamed: `a[0x]`."]),
        ("a b", "a", ["Fewer tests ran: 1, against 2 on the base commit.", "1 test deleted or renamed: `b`."]),
        ("a b", "a ?b c", ["1 test newly skipped: `b`."]),
        ("a !b", "a c", ["1 test deleted or renamed: `b`."]),
        ("a !b", "a b", ["1 test fixed, having failed on the base commit: `b`."]),
        ("a", "hangs", ["Fewer tests ran: 0, against 1 on the base commit."]),
    ],
)
def test_notes_name_what_a_count_could_hide(base, now, notes):
    assert comparison.notes_on(run(now), run(base)) + comparison.fixed(run(now), run(base)) == notes


@pytest.mark.parametrize(
    ("base", "before", "now", "count", "names"),
    [
        ("a", "a !b c", "a b c", 1, ("b",)),
        ("a", "a b", "a b", 0, ()),
        ("a b", "a !b", "a b", 1, ("b",)),
        ("a !b", "a !b c", "a b c", 0, ()),
        ("a b", "a !file", "a b c", 1, ("c",)),
        ("a", "2", "a b", 1, ("b",)),
        ("a", "a", "a made-from-the-code", 0, ()),
        ("a !old", "a !old", "a !old made-from-the-code", 0, ()),
        ("totals a", "totals a !b", "totals a b", 1, ()),
        ("0", "1", "0", None, ()),
        ("a", "hangs", "a b", None, ()),
    ],
)
def test_only_a_test_that_the_change_brings_counts_as_failing_before(base, before, now, count, names):
    found = comparison.fail_before(run(now), run(base), run(before))
    assert (found.count, found.names, bool(found.notes)) == (count, names, count is None)


@pytest.mark.parametrize(
    ("first", "second", "failed", "flaky"),
    [
        ("a !b", "a b", set(), ("b",)),
        ("1", "0", set(), ("test",)),
        ("a !b !c", "!a b !c", {"c"}, ("a", "b")),
        ("a !b", "!a b", set(), ("a", "b")),
        ("a !b", "a", {"b"}, ()),
        ("a !b", "hangs", {"b"}, ()),
    ],
)
def test_a_second_try_clears_only_the_tests_that_passed(first, second, failed, flaky):
    found = better_of(check(first), check(second))
    assert (found.named("failed"), found.flaky, found.is_red) == (failed, flaky, bool(failed))


@pytest.mark.parametrize(
    ("base", "now", "is_fewer"),
    [
        ("a b", "a", True),
        ("a b", "a ?b c", True),
        ("0", "hangs", True),
        ("a b", "a renamed", False),
        ("a", "a ?new", False),
        ("hangs", "hangs", False),
    ],
)
def test_a_person_is_asked_when_tests_stop_running(base, now, is_fewer):
    assert comparison.has_fewer_tests(run(now), run(base)) is is_fewer


def test_a_runner_that_names_only_failures_cannot_swap_one_for_another():
    def failing(name):
        output = f"FAIL: {name} (t.T.{name})\nRan 2 tests in 0.001s\n\nFAILED (failures=1)\n"
        return Run(checks=(Check(command="test", exit_code=1, results=results.read(Path("/nowhere"), output)),))

    statuses = [comparison.status_of(failing(name), failing("test_a"))[0] for name in ("test_a", "test_b")]
    assert statuses == ["already_failing", "failed"]


def test_test_files_are_told_from_code():
    tests = "tests/a.py test_a.py pkg/a_test.go src/a.test.ts src/__tests__/a.js app/tests.py test.js spec/a.rb"
    code = "src/latest.py contest.js src/attestation.ts pkg/testing/client.py src/spec.py docs/tests.md"
    assert [path for path in f"{tests} {code}".split() if paths.is_test(path)] == tests.split()
