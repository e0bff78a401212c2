"""The text of a git diff. It may be cut anywhere, redacted or very long, so nothing here needs it whole or valid."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# What starts a file's section, and a hunk in it.
FILE, HUNK = "\ndiff --git ", "\n@@ "
KINDS = {"+": "added", "-": "removed", " ": "same"}
_RANGES = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?")


@dataclass(frozen=True)
class Hunk:
    old: range  # of line numbers
    new: range

    @classmethod
    def at(cls, text: str, position: int = 0) -> "Hunk | None":
        if not (found := _RANGES.match(text, position)):
            return None
        old, old_count, new, new_count = map(int, found.groups("1"))
        return cls(range(old, old + old_count), range(new, new + new_count))


@dataclass(frozen=True)
class Line:
    kind: str  # one of KINDS, or "hunk", or "note" for all else
    text: str  # with its sign
    old: int | None = None
    new: int | None = None


def numbered(lines: Iterable[str], start: tuple[int, int] | None = None) -> Iterator[Line]:
    """`start` is the first line's old and new number, if it lies inside a hunk."""
    in_hunk, (old, new) = start is not None, start or (0, 0)
    for line in lines:
        if hunk := Hunk.at(line):
            in_hunk, old, new = True, hunk.old.start, hunk.new.start
            yield Line("hunk", line)
        elif in_hunk and (kind := KINDS.get(line[:1])):
            yield Line(kind, line, None if kind == "added" else old, None if kind == "removed" else new)
            old, new = old + (kind != "added"), new + (kind != "removed")
        else:
            yield Line("note", line)


def numbers_at(section: str, position: int) -> tuple[int, int]:
    """The old and new number of the next line, found with no work for each line before it."""
    start = section.rfind(HUNK, 0, position)
    if start < 0 or not (hunk := Hunk.at(section, start + 1)):
        return 0, 0
    same, removed, added = (section.count(f"\n{sign}", start, position + 1) for sign in " -+")
    return hunk.old.start + same + removed, hunk.new.start + same + added


def heading_of(section: str) -> str:
    return section.partition(HUNK)[0]


def path_in(heading: str) -> str:
    if renamed := re.search(r"\n(?:rename|copy) to (.*)", heading):
        return _unquoted(renamed[1])
    both = heading.split("\n")[1].removeprefix(FILE[1:])  # the same path twice, which may hold spaces
    return _unquoted(both[len(both) // 2 + 1 :]).removeprefix("b/")


def count_changes(diff: str) -> tuple[int, int]:
    """The lines added and removed."""
    headings = len(re.findall(r"\n\+\+\+ (?:\"?b/|/dev/null)[^\n]*\n@@ ", diff))
    return diff.count("\n+") - headings, diff.count("\n-") - headings


def _unquoted(path: str) -> str:
    if not path.startswith('"'):
        return path
    octets = codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1")
    return octets.decode(errors="replace").replace("\n", r"\n")
