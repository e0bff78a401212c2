"""Reads the reports that a check wrote: JUnit XML, and the JSON of our own hooks. Untrusted code made them."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml.ElementTree import fromstring
from pydantic import BaseModel, Field

from worker import files
from worker.evidence.report import Report, Verdict
from worker.files import WORKSPACE

MAX_REPORTS = 5_000
"""Recipes: the test reports that are read."""
MAX_REPORT_BYTES = 20_000_000
MAX_TOTAL_BYTES = 50_000_000
"""Recipes: all test reports together."""
MAX_TAGS = 500_000  # in one XML file; each takes far more memory than its bytes


class _HookReport(BaseModel):
    runner: str = Field(pattern=r"^(pytest|jest|vitest|mocha|ava|node:test)$")
    tests: list[tuple[str, Verdict]] = Field(fail_fast=True)


def reports_in(home: Path, folder: str) -> Iterator[Report]:
    """A report that is malformed, or past a limit, is left out."""
    paths, room = [], MAX_TOTAL_BYTES
    with suppress(OSError, RecursionError):
        paths = [path for path in files.listing(home, folder) if path.endswith((".xml", ".json"))]
    for path in paths[:MAX_REPORTS]:
        with suppress(files.FileRefused, OSError, ParseError, ValueError, LookupError):
            if (home / path).is_symlink() or (home / path).lstat().st_size > min(room, MAX_REPORT_BYTES):
                continue
            content = files.read(home, path, limit=min(room, MAX_REPORT_BYTES))
            room -= len(content)
            if path.endswith(".xml"):
                if content.count(b"<") <= MAX_TAGS:
                    yield _junit(fromstring(content, forbid_dtd=True))
            else:
                report = _HookReport.model_validate_json(content)
                yield Report(report.runner, report.tests, is_from_hook=True)


def _junit(top: Element) -> Report:
    report = Report("JUnit XML")
    for suite in top.iter():
        if suite.tag == "testsuite" and suite.get("name") == "pytest":
            report.runner = "pytest"
        for case in suite.findall("testcase"):
            name = _pytest_name(case) if report.runner == "pytest" and case.get("file") else _name(suite, case)
            marks = {child.tag for child in case}
            failed = marks & {"failure", "error"}
            report.tests.append((name, "failed" if failed else "skipped" if "skipped" in marks else "passed"))
    return report


def _name(suite: Element, case: Element) -> str:
    file = (case.get("file") or suite.get("file") or "").removeprefix(f"{WORKSPACE}/")
    # The suite's attributes are cut because each of its cases repeats them.
    parts = (file[:300], case.get("classname") or suite.get("name", "")[:300], case.get("name"))
    return "::".join(dict.fromkeys(filter(None, parts)))


def _pytest_name(case: Element) -> str:
    """As pytest itself names the test, so that it can be run again by that name."""
    file, owner = case.get("file", ""), case.get("classname", "")
    module = file.removesuffix(".py").replace("/", ".")
    if not owner:
        return file
    classes = owner.removeprefix(module).split(".") if f"{owner}.".startswith(f"{module}.") else [owner]
    return "::".join(filter(None, (file, *classes, case.get("name"))))
