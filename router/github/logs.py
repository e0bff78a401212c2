"""Cutting a job's log down to what explains its failure."""

import re

from adapters.redaction import redact
from adapters.text import head_and_tail, printable, without_escapes

MAX_EXCERPT_CHARS = 6_000
"""Changes: the excerpt of one CI log."""
_MAX_LINE_CHARS = 400
_LINES_BEFORE, _LINES_AFTER, _TAIL_LINES = 3, 6, 60
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)
_TROUBLE = re.compile(
    r"(?:error|exception)\b|\b(?:fail(?:ed|ure)?|fatal|panic(?:ked)?|traceback|not ok)\b|^E {2}", re.I
)
_STEP_FAILED = "##[error]"


def excerpt(log: str) -> str:
    """The lines that lead up to the last failed step's end, and as many earlier signs of trouble as fit."""
    # Redacted while whole, because a cut could leave half a key that no longer looks like one.
    lines = _lines(redact(without_escapes(_TIMESTAMP.sub("", log))))
    # What follows is the runner cleaning up.
    end = max((number + 1 for number, line in enumerate(lines) if line.startswith(_STEP_FAILED)), default=len(lines))
    tail = range(end - 1, max(end - _TAIL_LINES, 0) - 1, -1)
    near_trouble = (
        near
        for number in range(end)
        if _TROUBLE.search(lines[number])
        for near in range(max(number - _LINES_BEFORE, 0), min(number + _LINES_AFTER + 1, end))
    )
    kept: dict[int, str] = {}
    spent = 0
    for numbers, daily_budget in ((tail, MAX_EXCERPT_CHARS // 2), (near_trouble, MAX_EXCERPT_CHARS)):
        for number in (each for each in numbers if each not in kept):
            if spent + len(lines[number]) >= daily_budget:
                break
            kept[number] = lines[number]
            spent += len(lines[number]) + 1
    return "\n".join(
        line if number == 0 or number - 1 in kept else f"[…]\n{line}" for number, line in sorted(kept.items())
    )


def _lines(log: str) -> list[str]:
    # A progress bar redraws its line, and only the last drawing was ever read.
    drawn = (line.rstrip().rpartition("\r")[2] for line in log.split("\n"))
    return [_shortened(printable(line)) for line in drawn if line and line != "##[endgroup]"]


def _shortened(line: str) -> str:
    return head_and_tail(line, _MAX_LINE_CHARS).replace("\n", " ")
