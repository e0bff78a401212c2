"""A git diff as rows to display. It is cut into pages by length and by rows, so that none costs much."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from os.path import commonprefix

from adapters.redaction import redact_diff
from router.git import diff_parser
from router.git.diff_parser import FILE, KINDS

_SAID_BY_THE_HEADING = (FILE[1:], "index ", "--- ", "+++ ")
_MOST_ROWS = re.compile(r"[^\n]*+(?:\n[^\n]*+){4000}")  # a row costs far more than a character
_LONGEST_WHOLE_LINE = 2_000  # a longer one can be cut between two pages


@dataclass
class Row:
    kind: str  # "added", "removed", "same", "hunk" or "note"
    text: str
    old: int | None = None
    new: int | None = None
    changed: tuple[int, int] | None = None  # the stretch in which it differs from the line opposite


@dataclass
class File:
    path: str
    added: int
    removed: int
    is_continued: bool  # from the page before
    rows: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class DiffPage:
    files: list[File]
    number: int
    pages: int
    total_files: int
    added: int
    removed: int


def page_of(diff: str, number: int, chars: int) -> DiffPage:
    text = f"\n{redact_diff(diff)}"  # now every line starts with a newline
    cuts = [0]
    while cuts[-1] < len(text):
        rows = _MOST_ROWS.match(text, cuts[-1], cuts[-1] + chars)
        cuts.append(_cut(text, rows.end() if rows else cuts[-1] + chars))
    pages = len(cuts) - 1
    number = min(number, pages)
    start, end = cuts[number - 1 : number + 1]
    files, at = [], text.rfind(FILE, 0, start + len(FILE))
    while 0 <= at < end:
        following = text.find(FILE, at + 1)
        section = text[at:following] if following > 0 else text[at:]
        files.append(_file(section, max(start - at, 0), end - at))
        at = following
    return DiffPage(files, number, pages, text.count(FILE), *diff_parser.count_changes(text))


def _cut(text: str, at: int) -> int:
    line_end = text.find("\n", at, at + _LONGEST_WHOLE_LINE)
    if line_end >= 0:
        return line_end
    return len(text) if at + _LONGEST_WHOLE_LINE >= len(text) else at


def _file(section: str, start: int, end: int) -> File:
    body = len(heading := diff_parser.heading_of(section))
    file = File(diff_parser.path_in(heading), section.count("\n+", body), section.count("\n-", body), start > 0)
    rest_of_line, *lines = section[start:end].split("\n")
    if rest_of_line:
        file.rows.append(Row(KINDS.get(section[section.rfind("\n", 0, start) + 1], "note"), rest_of_line))
    for line in diff_parser.numbered(lines, diff_parser.numbers_at(section, start) if start > body else None):
        if line.kind in KINDS.values():
            file.rows.append(Row(line.kind, line.text[1:], line.old, line.new))
        elif not line.text.startswith(_SAID_BY_THE_HEADING):
            file.rows.append(Row(line.kind, line.text))
    _mark_changes(file.rows)
    return file


def _mark_changes(rows: list[Row]) -> None:
    blocks = [list(block) for _, block in groupby(rows, lambda row: row.kind)]
    for before, after in pairwise(blocks):
        if (before[0].kind, after[0].kind) != ("removed", "added") or len(before) != len(after):
            continue
        for old, new in zip(before, after, strict=True):
            head = len(commonprefix([old.text, new.text]))  # noqa: RUF071
            tail = len(commonprefix([old.text[head:][::-1], new.text[head:][::-1]]))  # noqa: RUF071
            if 3 * (head + tail) >= min(len(old.text), len(new.text)) > 0:
                old.changed, new.changed = (head, len(old.text) - tail), (head, len(new.text) - tail)
