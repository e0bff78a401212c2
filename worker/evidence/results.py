"""Has test runners report single tests, and reads what they report."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

Verdict = Literal["passed", "failed", "skipped"]


class Results(BaseModel, frozen=True):
    """Of one check command. A test file that cannot be loaded counts as one failed test."""

    runner: str  # such as "pytest"
    passed: int
    failed: int
    skipped: int
    tests: dict[str, Verdict]  # by a name that is the same in every run; empty if the runner gave only totals


def prepare(home: Path) -> dict[str, str]:
    """Before each command: clears the last one's reports. Returns the variables that make runners write them."""
    return {}


def read(home: Path, output: str) -> Results | None:
    """None if the command reported no test."""
    return None
