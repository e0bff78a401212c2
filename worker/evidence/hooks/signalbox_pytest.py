"""A pytest plugin that reports single tests. It runs in the sandbox, on any Python from 3.6 and pytest from 4."""

import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import pytest

HOOKS = Path(__file__).parent
REPORTS = HOOKS.parent / "reports"
VERDICTS = ("passed", "skipped", "failed")  # a test gets the last that any of its phases or subtests had


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Any:
    _leave_environment(early_config)
    outcome = yield
    path = getattr(outcome.excinfo[1], "path", None) if outcome.excinfo else None
    if path and "PYTEST_CURRENT_TEST" not in os.environ:
        reporter = Reporter(Path(str(path)).parent)
        reporter.record(Path(str(path)).name, "failed")
        reporter.pytest_unconfigure()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if str(REPORTS) in str(getattr(config.option, "xmlpath", "")):
        config.option.xmlpath = None  # that report is for runs which do not find this plugin
    if not hasattr(config, "workerinput") and "PYTEST_CURRENT_TEST" not in os.environ:
        config.option.maxfail = 0
        config.pluginmanager.register(Reporter(Path(str(getattr(config, "rootpath", None) or config.rootdir))))


class Reporter:
    def __init__(self, root: Path) -> None:
        checkout = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
        self.prefix = "" if root == checkout else f"{root.relative_to(checkout)}/"
        self.tests: dict[str, str] = {}
        # Now, since a test may leave the file system mocked.
        self.file = os.fdopen(tempfile.mkstemp(".json", dir=REPORTS)[0], "w")

    def record(self, node: str, verdict: str) -> None:
        name = self.prefix + node
        if verdict in VERDICTS:
            self.tests[name] = max(verdict, self.tests.get(name, verdict), key=VERDICTS.index)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.record(report.nodeid or ".", report.outcome)

    def pytest_runtest_logreport(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if report.failed or (not is_subtest and (report.skipped or report.when == "call")):
            self.record(report.nodeid, report.outcome)

    def pytest_unconfigure(self) -> None:
        with self.file:
            json.dump({"runner": "pytest", "tests": list(self.tests.items())}, self.file)


def _leave_environment(config: Any) -> None:
    """Tests, and the programs that they start, find the paths and options that they would without this plugin."""
    ours = {name: os.environ.get(name, "") for name in ("PYTHONPATH", "PYTEST_ADDOPTS")}
    paths = ours["PYTHONPATH"].split(":")
    if str(HOOKS) not in paths:
        return
    own = {
        "PYTHONPATH": ":".join(path for path in paths if path != str(HOOKS)),
        "PYTEST_ADDOPTS": re.sub(r" --continue-on-collection-errors .*?=xunit1", "", ours["PYTEST_ADDOPTS"]),
    }
    sys.path[:] = [path for path in sys.path if path != str(HOOKS)]
    for name, value in own.items():
        os.environ[name] = value
        if not value:
            del os.environ[name]

    def come_back() -> None:
        """For a script that runs pytest more than once."""
        os.environ.update(ours)
        sys.path.append(str(HOOKS))

    config.add_cleanup(come_back)
