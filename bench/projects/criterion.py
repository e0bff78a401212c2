"""When a project counts as working. It was fixed before detection was tuned."""

import re
from dataclasses import dataclass
from pathlib import Path

OF_REPORTED = 0.9
OF_DEFINED = 0.5  # catches a green run that never collected most of the tests

# For each language: the paths of its test files, and a test's definition.
_SEARCHES = {
    "python": (r"(.*/)?(test[^/]*|[^/]*_tests?)\.py", r"^[ \t]*(async )?def test"),
    "node": (
        r"((.*/)?(tests?|__tests__|specs?)/.*|.*[._-](test|spec)|(.*/)?test)\.[cm]?[jt]sx?",
        r"^[ \t]*(t\.)?(it|test)(\.\w+)*[(`]",
    ),
}


@dataclass(frozen=True)
class Outcome:
    is_set_up: bool
    passed: int
    failed: int
    skipped: int
    defined: int

    @property
    def shortfall(self) -> str | None:
        """None if the project works."""
        reported = self.passed + self.failed + self.skipped
        if not self.is_set_up:
            return "set-up failed"
        if not reported:
            return "no test was reported"
        if self.passed < OF_REPORTED * reported:
            return f"under {OF_REPORTED:.0%} of the reported tests passed"
        if self.passed < OF_DEFINED * self.defined:
            return f"under {OF_DEFINED:.0%} of the defined tests passed"
        return None


def count_definitions(checkout: Path, language: str) -> int:
    test_file, definition = _SEARCHES[language]
    return sum(
        len(re.findall(definition, path.read_text(errors="replace"), re.MULTILINE))
        for path in checkout.rglob("*")
        if re.fullmatch(test_file, path.relative_to(checkout).as_posix()) and path.is_file()
    )
