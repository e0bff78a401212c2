"""Has test runners report single tests, and reads what they report.

A test's name is its file's path from the top of the checkout, `::`, and the runner's own name for it. Where the runner
names no file, a module or a package takes its place. A file that cannot be loaded is named by its path alone.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel

from worker import files
from worker.evidence import output_parsers, report_files
from worker.evidence.report import Report, Verdict
from worker.sandbox.variables import exporting
from worker.setup import package_managers

MAX_TESTS = 200_000
"""Recipes: the tests that evidence knows by name. Of more, only the totals are kept."""
MAX_NAME = 500  # characters; a longer name ends in a digest of itself

_SOURCES = Path(__file__).with_name("hooks")
_FOLDER = ".checks"
_HOOKS, _REPORTS = f"{_FOLDER}/hooks", f"{_FOLDER}/reports"
# As an installed plugin, and not with `-p`, which would stop pytest if the command sets its own PYTHONPATH.
_PLUGIN = {
    "METADATA": b"Metadata-Version: 2.1\nName: signalbox-pytest\nVersion: 1\n",
    "entry_points.txt": b"[pytest11]\nsignalbox = signalbox_pytest\n",
}
_VARIABLES = {
    "TEST_REPORTS": f"$HOME/{_REPORTS}",
    # The XML is for a pytest that does not find the plugin. pytest itself fills in the folder and the tox environment.
    "PYTEST_ADDOPTS": (
        "$PYTEST_ADDOPTS --continue-on-collection-errors --maxfail=0 -p junitxml "
        f'"--junitxml=$HOME/{_REPORTS}/pytest/$$PWD/$$TOX_ENV_NAME.xml" -o junit_family=xunit1'
    ),
    # For tox.ini, tox.toml and pyproject.toml.
    "TOX_OVERRIDE": ";".join(
        f"{table}.pass_env+={name}"
        for table in ("testenv", "env_run_base", "tool.tox.env_run_base")
        for name in ("PYTHONPATH", "PYTEST_ADDOPTS", "TEST_REPORTS")
    ),
    "GOFLAGS": "$GOFLAGS -test.v",
    # A task that is replayed from a cache runs no test.
    "TURBO_FORCE": "true",
    "NX_SKIP_NX_CACHE": "true",
}


class Results(BaseModel, frozen=True):
    """Of one check command. A test file that cannot be loaded counts as one failed test."""

    runner: str  # such as "pytest"
    passed: int
    failed: int
    skipped: int  # with expected failures
    tests: dict[str, Verdict]  # by a name that is the same in every run; empty if the runner gave only totals
    failures: tuple[str, ...] = ()  # from a runner that names only the tests that fail


def prepare(home: Path) -> str:
    """Clears the last command's reports. Returns the shell words, to go before the next, that have it write them."""
    with suppress(OSError):
        (home / _FOLDER).unlink()  # the last command may have left a link or a file there
    files.remove_tree(home / _FOLDER)
    contents = {hook.name: hook.read_bytes() for hook in _SOURCES.iterdir() if hook.is_file()}
    # Only where there is a Node to start, or a test that looks for one would find it.
    if has_node := package_managers.has_node(home):
        contents["bin/node"] = (_SOURCES / "bin/node").read_bytes()
    contents |= {f"signalbox_pytest-1.dist-info/{name}": content for name, content in _PLUGIN.items()}
    try:
        for name, content in contents.items():
            files.write(home, f"{_HOOKS}/{name}", content, executable=True)
        files.write(home, f"{_REPORTS}/.keep", b"")
    except files.FileRefused:
        return ""  # Node would not start without its hook
    quote = '"' if " " in str(home) else ""  # before version 12, Node takes quotes for part of the path
    for_node = {"NODE_OPTIONS": f"$NODE_OPTIONS --require {quote}$HOME/{_HOOKS}/node.cjs{quote}"}
    variables = _VARIABLES | for_node | ({"PATH": f"$HOME/{_HOOKS}/bin:$PATH"} if has_node else {})
    # An empty entry in PYTHONPATH would mean the current folder.
    return exporting(variables) + f'export PYTHONPATH="$HOME/{_HOOKS}${{PYTHONPATH:+:$PYTHONPATH}}"; '


def read(home: Path, output: str) -> Results | None:
    """None if the command reported no test."""
    written = list(report_files.reports_in(home, _REPORTS))
    reports = [report for report in written if report.is_from_hook]
    for others in ([report for report in written if not report.is_from_hook], output_parsers.reports_in(output)):
        reports += _not_yet_counted(others, reports)
    reports = [report for report in reports if report.counts.total()]
    if not reports:
        return None
    counts: Counter[Verdict] = sum((report.counts for report in reports), Counter())
    return Results(
        runner=", ".join(sorted({report.runner for report in reports})),
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["skipped"],
        tests=_by_unique_name(reports) if counts.total() <= MAX_TESTS else {},
        failures=tuple(_shortened(name) for report in reports for name in report.failures),
    )


def _not_yet_counted(reports: Iterable[Report], counted: list[Report]) -> list[Report]:
    """A runner may tell of the same tests twice, in two formats, where their names begin differently."""
    endings = {_last_word(name) for report in counted for name, _ in report.tests}
    runners = {report.runner for report in counted if report.tests}
    failed = sum(report.counts["failed"] for report in counted)

    def repeats(report: Report) -> bool:
        if not report.tests:
            return report.runner in runners
        known = sum(_last_word(name) in endings for name, _ in report.tests)
        return 2 * known >= len(report.tests) and (failed > 0 or not report.counts["failed"])

    return [report for report in reports if not repeats(report)]


def _last_word(name: str) -> str:
    return name.rpartition(" ")[2].rpartition("::")[2].rpartition(".")[2].rpartition("/")[2]


def _by_unique_name(reports: list[Report]) -> dict[str, Verdict]:
    """Tests that share a name are numbered by verdict, since the order in which they end can vary."""
    order = ("passed", "skipped", "failed")
    tests: dict[str, Verdict] = {}
    seen: Counter[str] = Counter()
    for name, verdict in sorted(
        (test for report in reports for test in report.tests), key=lambda test: order.index(test[1])
    ):
        unique = name = _shortened(name)
        while unique in tests:
            seen[name] += 1
            unique = f"{name} ({seen[name] + 1})"
        tests[unique] = verdict
    return dict(sorted(tests.items()))


def _shortened(name: str) -> str:
    encoded = name.encode(errors="replace")
    return (
        encoded.decode()
        if len(name) <= MAX_NAME
        else f"{encoded.decode()[: MAX_NAME - 9]}…{sha256(encoded).hexdigest()[:8]}"
    )
