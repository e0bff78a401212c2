"""What one run of a test runner reported."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

# An expected failure, or a test still to do, is "skipped": it shows nothing about the code, and marking a broken
# test so must not look like a pass.
Verdict = Literal["passed", "failed", "skipped"]


@dataclass
class Report:
    runner: str
    tests: list[tuple[str, Verdict]] = field(default_factory=list)
    unnamed: Counter[Verdict] = field(default_factory=Counter)  # more tests, known only from the runner's totals
    failures: tuple[str, ...] = ()  # the names of those among them that failed, if it gave any
    is_from_hook: bool = False

    @property
    def counts(self) -> Counter[Verdict]:
        return self.unnamed + Counter(verdict for _, verdict in self.tests)
