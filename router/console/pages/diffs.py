"""A git diff as rows to display. It is cut into pages by length and by rows, so that none costs much."""

import codecs
import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from os.path import commonprefix

from adapters.redaction import redact_diff

_FILE, _HUNK = "\ndiff --git ", "\n@@ "
_RANGES = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "same"}
_SAID_BY_THE_HEADING = ("index ", "--- ", "+++ ")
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
    files, at = [], text.rfind(_FILE, 0, start + len(_FILE))
    while 0 <= at < end:
        following = text.find(_FILE, at + 1)
        section = text[at:following] if following > 0 else text[at:]
        files.append(_file(section, max(start - at, 0), end - at))
        at = following
    return DiffPage(files, number, pages, text.count(_FILE), *_counts(text))


def _cut(text: str, at: int) -> int:
    line_end = text.find("\n", at, at + _LONGEST_WHOLE_LINE)
    if line_end >= 0:
        return line_end
    return len(text) if at + _LONGEST_WHOLE_LINE >= len(text) else at


def _counts(text: str) -> tuple[int, int]:
    headings = len(re.findall(r"\n\+\+\+ (?:\"?b/|/dev/null)[^\n]*\n@@ ", text))
    return text.count("\n+") - headings, text.count("\n-") - headings


def _file(section: str, start: int, end: int) -> File:
    body = section.find(_HUNK) if _HUNK in section else len(section)
    file = File(_path(section[:body]), section.count("\n+", body), section.count("\n-", body), start > 0)
    old, new = _numbers_at(section, start)
    rest_of_line, *lines = section[start:end].split("\n")
    if rest_of_line:
        file.rows.append(Row(_KINDS.get(section[section.rfind("\n", 0, start) + 1], "note"), rest_of_line))
    in_body = start > body
    for line in lines:
        if ranges := _RANGES.match(line):
            old, new, in_body = int(ranges[1]), int(ranges[2]), True
            file.rows.append(Row("hunk", line))
        elif in_body and (kind := _KINDS.get(line[:1])):
            file.rows.append(Row(kind, line[1:], None if kind == "added" else old, None if kind == "removed" else new))
            old, new = old + (kind != "added"), new + (kind != "removed")
        elif not line.startswith((*_SAID_BY_THE_HEADING, _FILE[1:])):
            file.rows.append(Row("note", line))
    _mark_changes(file.rows)
    return file


def _numbers_at(section: str, at: int) -> tuple[int, int]:
    hunk = section.rfind(_HUNK, 0, at)
    if hunk < 0 or not (ranges := _RANGES.match(section, hunk + 1)):
        return 0, 0
    same, removed, added = (section.count(f"\n{mark}", hunk, at + 1) for mark in " -+")
    return int(ranges[1]) + same + removed, int(ranges[2]) + same + added


def _path(heading: str) -> str:
    if renamed := re.search(r"\n(?:rename|copy) to (.*)", heading):
        return _unquoted(renamed[1])
    both = heading.split("\n")[1].removeprefix(_FILE[1:])  # the same path twice, which may hold spaces
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def _unquoted(path: str) -> str:
    if not path.startswith('"'):
        return path
    octets = codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1")
    return octets.decode(errors="replace").replace("\n", r"\n")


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
