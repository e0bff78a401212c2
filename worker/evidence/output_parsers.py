"""Reads tests from what a check printed, for the runners that write no report."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from adapters.text import without_escapes
from worker.evidence.report import Report, Verdict

MAX_LINE = 2_000  # characters; the rest of a line is not read

_WORDS: dict[str, Verdict] = {
    **dict.fromkeys(("ok", "pass", "passed", "xpassed"), "passed"),
    **dict.fromkeys(("fail", "failed", "error", "errors", "unexpected success"), "failed"),
    **dict.fromkeys(("skip", "skipped", "ignored", "todo", "xfailed", "expected failure"), "skipped"),
}
# The Test Anything Protocol.
_TAP_PLAN = re.compile(r"1\.\.\d+( #.*)?")
_TAP_POINT = re.compile(r"(not )?ok(?: (\d+))?(?: -)?( .*)?")
_TAP_DIRECTIVE = re.compile(r"(?<!\\)# ?(?:(skip|todo)|time=|in \d+ ?ms)", re.IGNORECASE)
# What `pnpm -r` and Turborepo put before each line.
_TASK = re.compile(r"(\S+ test\S{0,40}|[\w@/.-]{1,200}:test[\w:-]{0,40}): ")


def reports_in(output: str) -> Iterator[Report]:
    lines = [without_escapes(line[:MAX_LINE]).rstrip() for line in output.splitlines()]
    for parser in (_tap, _totals, _uvu, _mocha, _unittest, _go, _go_json, _cargo, _bun):
        yield from parser(lines)


_PYTEST_TOTALS = re.compile(r"(?:=+ )?((?:\d{1,9} [a-z ]{1,20}, ){0,12}\d{1,9} [a-z ]{1,20}) in \d+\.\d+s\b")
_JEST_TOTALS = re.compile(r"Tests: +((?:\d{1,9} [a-z]{1,20}, ){1,6})\d+ total$")
_JASMINE_TOTALS = re.compile(r"(\d{1,9}) specs?, (\d{1,9}) failures?(?:, (\d{1,9}) pending specs?)?")


def _totals(lines: list[str]) -> Iterator[Report]:
    """pytest's and Jest's are for a command that starts them with an empty environment."""
    for line in lines:
        counts: Counter[Verdict] = Counter()
        if found := _PYTEST_TOTALS.match(line) or _JEST_TOTALS.match(line):
            for number, _, word in (part.partition(" ") for part in found[1].split(", ")):
                if word in _WORDS:
                    counts[_WORDS[word]] += int(number)
            yield Report("jest" if found.re is _JEST_TOTALS else "pytest", unnamed=counts)
        elif found := _JASMINE_TOTALS.fullmatch(line):
            total, failed, skipped = map(int, found.groups("0"))
            yield Report("jasmine", unnamed=_split(total, failed, skipped))


_UVU_TOTALS = re.compile(r"  Total: +(\d{1,9})  Passed: +(\d{1,9})  Skipped: +(\d{1,9})")


def _uvu(lines: list[str]) -> Iterator[Report]:
    for at, line in enumerate(lines):
        if line.startswith("  Total:") and (found := _UVU_TOTALS.fullmatch("".join(lines[at : at + 3]))):
            ran, passed, skipped = map(int, found.groups())
            yield Report("uvu", unnamed=_split(ran + skipped, max(ran - passed, 0), skipped))


_MOCHA_TOTAL = re.compile(r"  (\d{1,9}) (passing \(\w+\)|pending|failing)")
_LAB_TOTALS = re.compile(r"(?:(\d{1,9}) of )?(\d{1,9}) tests? (?:passed|complete|failed)(?: \((\d{1,9}) skipped\))?")


def _mocha(lines: list[str]) -> Iterator[Report]:
    """For a script that runs Mocha as a library, where no reporter can be added. Lab is hapi's runner."""
    for at, line in enumerate(lines):
        if " passing (" in line and _MOCHA_TOTAL.fullmatch(line):
            totals = {each[2][:4]: int(each[1]) for each in map(_MOCHA_TOTAL.fullmatch, lines[at : at + 3]) if each}
            counts = (sum(totals.values()), totals.get("fail", 0), totals.get("pend", 0))
            yield Report("mocha", unnamed=_split(*counts))
        elif (found := _LAB_TOTALS.fullmatch(line)) and "".join(lines[at + 1 : at + 2]).startswith("Test duration"):
            failed, ran, skipped = map(int, found.groups("0"))
            yield Report("lab", unnamed=_split(ran + skipped, failed, skipped))


def _split(total: int, failed: int, skipped: int) -> Counter[Verdict]:
    return Counter({"passed": max(total - failed - skipped, 0), "failed": failed, "skipped": skipped})


_UNITTEST_START = re.compile(r"(\w+) \(([\w.]+)\)(?: \.\.\.|$)")
_UNITTEST_END = re.compile(r"(?:^|\.\.\. )(ok$|FAIL$|ERROR$|skipped(?= ['\"])|expected failure$|unexpected success$)")
_UNITTEST_FAILURE = re.compile(r"(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([\w.]+)\)")
_UNITTEST_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")  # these fail outside the total
_UNITTEST_TOTAL = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s")
_UNITTEST_COUNT = re.compile(r"(?:\(|, )([a-z ]{1,30})=(\d{1,9})")


def _unittest(lines: list[str]) -> Iterator[Report]:
    """Django's runner prints the same. Without `-v`, neither names the tests that pass."""
    tests: dict[str, Verdict] = {}
    failures: dict[str, Verdict] = {}
    current, total = None, None
    for line in lines:
        if total is not None and line.startswith(("OK", "FAILED", "NO TESTS RAN")):
            counts = Counter({kind: int(number) for kind, number in _UNITTEST_COUNT.findall(line)})
            yield _unittest_report(tests, failures, total, counts)
            tests, failures, current, total = {}, {}, None, None
        elif ran := _UNITTEST_TOTAL.fullmatch(line):
            total = int(ran[1])
        elif failure := _UNITTEST_FAILURE.match(line):
            failures[_unittest_name(failure)], current = "failed", None
        else:
            if (start := _UNITTEST_START.match(line)) and "." in start[2]:
                current = _unittest_name(start)
                tests[current] = "passed"  # a test's own output can hide the word, but failures are listed again
            if current and not line.startswith(" ") and (end := _UNITTEST_END.search(line)):
                tests[current], current = _WORDS[end[1].lower()], None


def _unittest_name(found: re.Match[str]) -> str:
    method, owner = found.groups()
    if owner.startswith("unittest.loader."):
        return owner.partition("._FailedTest.")[2] or owner.partition(".ModuleSkipped.")[2] or method
    return owner if owner.endswith(f".{method}") else f"{owner}.{method}"  # Python 3.11 added the method


def _unittest_report(
    tests: dict[str, Verdict], failures: dict[str, Verdict], total: int, counts: Counter[str]
) -> Report:
    named = tests | failures if tests else {}
    if named and len(named) >= total:
        return Report("unittest", list(named.items()))
    # The totals count each failed subtest.
    failed = len(failures) or counts["failures"] + counts["errors"] + counts["unexpected successes"]
    total += sum(name.rpartition(".")[2] in _UNITTEST_FIXTURES for name in failures)
    skipped = counts["skipped"] + counts["expected failures"]
    unnamed = _split(total, failed, skipped) - Counter(named.values())
    return Report("unittest", list(named.items()), unnamed, () if named else tuple(failures))


_GO_TEST = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_GO_PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)[\t ]")


def _go(lines: list[str]) -> Iterator[Report]:
    tests: list[tuple[str, Verdict]] = []
    for line in lines:
        if test := _GO_TEST.match(line[max(line.rfind("--- "), 0) :]):
            tests.append((test[2], _WORDS[test[1].lower()]))
        elif package := _GO_PACKAGE.match(line):
            yield _go_package(package[2], tests, has_failed=package[1] == "FAIL")
            tests = []


def _go_json(lines: list[str]) -> Iterator[Report]:
    packages: dict[str, list[tuple[str, Verdict]]] = {}
    for line in lines:
        if not line.startswith(('{"Time":', '{"Action":')) or '"Output":' in line:
            continue
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            event = json.loads(line)
            package, verdict = str(event["Package"]), _WORDS[event["Action"]]
            if "Test" in event:
                packages.setdefault(package, []).append((str(event["Test"]), verdict))
            else:
                yield _go_package(package, packages.pop(package, []), has_failed=verdict == "failed")


def _go_package(package: str, tests: list[tuple[str, Verdict]], *, has_failed: bool) -> Report:
    report = Report("go test", [(f"{package[:300]}::{name}", verdict) for name, verdict in tests])
    if has_failed and all(verdict != "failed" for _, verdict in tests):
        report.tests.append((package, "failed"))  # it did not compile, or it crashed
    return report


_CARGO_TARGET = re.compile(r" +(?:Running (?:unittests )?(\S+) \(\S*/([\w-]+)-[0-9a-f]+\)|Doc-tests (\S+))")
_CARGO_TEST = re.compile(r"test (.+) \.\.\. (ok|FAILED|ignored)\b")
_CARGO_TOTAL = re.compile(r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored;")
_CARGO_UNBUILT = re.compile(r"error: could not compile `([\w-]+)` \(((?:lib |bin \S+ )?test[^)]*)\)")


def _cargo(lines: list[str]) -> Iterator[Report]:
    report, target = Report("cargo test"), ""
    for line in lines:
        if found := _CARGO_TARGET.match(line):
            target = (f"{found[3]}::" if found[3] else f"{found[2]}::{found[1]}::")[:300]
        elif test := _CARGO_TEST.match(line):
            # A doc test's name has its line, which any edit above it would change.
            name = re.sub(r" \(line \d+\)", "", test[1]).removesuffix(" - should panic")
            report.tests.append((target + name, _WORDS[test[2].lower()]))
        elif total := _CARGO_TOTAL.match(line):
            report.unnamed.update({"passed": int(total[1]), "failed": int(total[2]), "skipped": int(total[3])})
            report.unnamed -= Counter(verdict for _, verdict in report.tests)
            yield report
            report = Report("cargo test")
        elif unbuilt := _CARGO_UNBUILT.match(line):
            yield Report("cargo test", [(f"{unbuilt[1]}::{unbuilt[2]}", "failed")])


_BUN_FILE = re.compile(r"(?:::group::)?(\S{1,300}\.[cm]?[jt]sx?):")
_BUN_TEST = re.compile(r"\((pass|fail|skip|todo)\) (.*)")


def _bun(lines: list[str]) -> Iterator[Report]:
    report, file = Report("bun test"), None
    for line in lines:
        if found := _BUN_FILE.fullmatch(line):
            file = found[1]
        elif re.fullmatch(r"\d+ tests? (failed|skipped|todo):", line):
            file = None  # the summary names them again
        elif file and (test := _BUN_TEST.fullmatch(line)):
            title = re.sub(r" \[[\d.]+m?s\]$", "", test[2])
            report.tests.append((f"{file}::{title}", _WORDS[test[1]]))
        elif file and line == "# Unhandled error between tests":
            report.tests.append((file, "failed"))
    yield report


def _tap(lines: list[str]) -> Iterator[Report]:
    tasks: dict[str, list[str]] = {}
    for line in lines:
        task = _TASK.match(line)
        tasks.setdefault(task[1] if task else "", []).append(line[task.end() :] if task else line)
    for name, own in tasks.items():
        if any(line.startswith("TAP version ") or _TAP_PLAN.fullmatch(line) for line in own):
            yield Report("TAP", [(f"{name}::{test}" if name else test, verdict) for test, verdict in _tap_tests(own)])


def _tap_tests(lines: list[str]) -> Iterator[tuple[str, Verdict]]:
    """Subtests are indented, and come before their parent's line. A parent counts only if it alone failed."""
    waiting: list[tuple[int, str, Verdict]] = []
    heading, yaml_end = "", None
    for line in lines:
        text = line.lstrip(" ")
        depth = len(line) - len(text)
        if yaml_end and (not text or depth >= len(yaml_end) - 3):
            yaml_end = None if line == yaml_end else yaml_end
            continue
        yaml_end = " " * depth + "..." if text == "---" and depth else None
        if line.startswith("TAP version ") or _TAP_PLAN.fullmatch(line):
            heading = ""
        elif line.startswith("# ") and not line.startswith("# Subtest"):
            heading = line[2:200]  # tape's name for the assertions that follow
        elif (
            depth % 4 == 0 and depth <= 40 and (point := _TAP_POINT.fullmatch(text)) and (point[2] or "\t" not in text)
        ):
            title = point[3] or ""
            directive = _TAP_DIRECTIVE.search(title)
            title = (title[: directive.start()] if directive else title).removesuffix(" {").strip()
            verdict: Verdict = "skipped" if directive and directive[1] else "failed" if point[1] else "passed"
            inner = []
            while waiting and waiting[-1][0] > depth:
                inner.append(waiting.pop())
            waiting += [(depth, f"{title[:200]} > {name}", result) for _, name, result in reversed(inner)]
            if not inner or (verdict == "failed" and all(result != "failed" for _, _, result in inner)):
                # A dash marks the runners that give a test's whole name, and whose comments are only remarks.
                is_whole = inner or not heading or text.partition(f"{point[2]} ")[2].startswith("- ")
                waiting.append((depth, title if is_whole else f"{heading} > {title}", verdict))
    return ((name or "unnamed", verdict) for _, name, verdict in waiting)
