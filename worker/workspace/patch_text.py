"""Patches as models write them: Codex's "*** Begin Patch", and unified diffs whose line numbers cannot be trusted."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from adapters.text import one_line, printable
from worker.files import FileRefused
from worker.workspace.corruption import Masks
from worker.workspace.replacing import nearest_to
from worker.workspace.text_file import TextFile

_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: *(.+?)\s*")
_MOVE = re.compile(r"\*\*\* Move to: *(.+?)\s*")
_RANGES = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@.*")
_SECTION = re.compile(r"diff --git (?:a/(.+) b/\1|(.+) \2)\s*")
_GITS_NAMES = re.compile(r"--- (?:a/|/dev/null).*\n\+\+\+ (?:b/|/dev/null).*")
_BARE_INSERTION = re.compile(rb"^(@@ -[1-9]\d*,0 \S+ @@).*\n(?:\+.*\n)++(?! |-(?!-- ))", re.MULTILINE)
_CODEX = re.compile(r"^\*\*\* (?:Begin Patch|(?:Add|Update|Delete) File:)", re.MULTILINE)
# What only git writes, or only git can do.
_GITS = re.compile(r'^(?:index \w+\.\.|(?:old mode|new file mode 1(?!00644)|rename from|copy from|\\ |--- ")).', re.M)
_WRAPPING = re.compile(r"\A\s*```\w*\n|\n```\s*\Z")
_OUT_OF_ORDER = "It belongs before its @@ line, or before an earlier hunk's end. Put the hunks in the file's order."


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list)  # lines that come before it, such as its function's first
    line: int | None = None  # where it says that it starts
    sizes: tuple[int, int] | None = None  # how many lines it says that it has, before and after
    rows: list[str] = field(default_factory=list)  # each after its sign
    is_at_end: bool = False

    @property
    def quoted(self) -> list[str]:
        return [row[1:] for row in self.rows if row[:1] != "+"]

    @property
    def lacks_one_change(self) -> bool:
        return self.sizes == (len(self.quoted) + 1, sum(row[:1] != "-" for row in self.rows) + 1)


@dataclass
class FilePatch:
    source: str | None  # none for a new file
    target: str | None  # none for one that is deleted
    hunks: list[Hunk] = field(default_factory=list)


def is_for_git(text: str) -> bool:
    return not _CODEX.search(text) and bool(_GITS.search(text))


def require_context(patch: bytes) -> None:
    """Git puts a hunk that quotes no line at the end of its file, whatever its numbers say."""
    if found := _BARE_INSERTION.search(patch):
        hunk = printable(found[1].decode(errors="replace"))
        raise FileRefused(f"Not applied: git cannot tell where `{hunk}` goes. Quote the lines around it.")


def parse(text: str) -> list[FilePatch]:
    lines = _WRAPPING.sub("", text.replace("\r\n", "\n")).strip("\n").split("\n")
    patches = _of_codex(lines) if _CODEX.search(text) else _of_diff(lines)
    if not patches:
        raise FileRefused('It names no file. Give a unified diff, or a patch that starts with "*** Begin Patch".')
    for hunk in (hunk for patch in patches for hunk in patch.hunks):
        while hunk.rows[-1:] == [""]:  # a gap before the next one
            hunk.rows.pop()
    for patch in patches:
        if patch.source == patch.target and not any(hunk.rows for hunk in patch.hunks):
            raise FileRefused(f"It has no hunk for {_quoted(patch.source or '')}.")
    return patches


def _of_codex(lines: list[str]) -> list[FilePatch]:
    patches: list[FilePatch] = []
    for at, line in enumerate(lines):
        if found := _FILE.fullmatch(line):
            patches.append(
                FilePatch(None if found[1] == "Add" else found[2], None if found[1] == "Delete" else found[2])
            )
        elif line.rstrip() == "*** End Patch":
            if any(map(_FILE.fullmatch, lines[at:])):
                continue
            return patches
        elif not patches or line.rstrip() == "*** Begin Patch":
            continue
        elif (found := _MOVE.fullmatch(line)) and patches[-1].source and patches[-1].target:
            patches[-1].target = found[1]
        elif line.rstrip() == "*** End of File" and patches[-1].hunks:
            patches[-1].hunks[-1].is_at_end = True
        else:
            _add(patches[-1], line)
    if patches:
        raise FileRefused('It has no "*** End Patch", so it may be cut short.')
    return []


def _of_diff(lines: list[str]) -> list[FilePatch]:
    patches: list[FilePatch] = []
    at = 0
    while at < len(lines):
        line, last = lines[at], patches[-1].hunks[-1] if patches and patches[-1].hunks else None
        if line.startswith("diff "):
            patch, at = _section(lines, at)
            patches.append(patch)
        elif _is_header(lines[at : at + 3], last):
            patches.append(_of_header(*lines[at : at + 2]))
            at += 2
        elif line.startswith(("Binary files ", "Only in ")) or (line.startswith("@@") and not patches):
            raise FileRefused(f"This line is part of no file's diff: {_quoted(line)}.")
        else:
            if patches:
                _add(patches[-1], line)
            at += 1
    return patches


def _section(lines: list[str], first: int) -> tuple[FilePatch, int]:
    """Also returns where its hunks start. Git gives an empty file neither those nor a header."""
    at = first + 1
    while at < len(lines) and lines[at].startswith(("new file ", "deleted file ")):
        at += 1
    if _is_header(lines[at : at + 3], None):
        return _of_header(*lines[at : at + 2]), at + 2
    if not (found := _SECTION.fullmatch(lines[first])):
        raise FileRefused(f'{_quoted(lines[first])} needs "---" and "+++" lines after it, to name its file.')
    name, kinds = found[1] or found[2], {line.split()[0] for line in lines[first + 1 : at]}
    if len(kinds) > 1:
        raise FileRefused(f"It both adds and deletes {_quoted(name)}.")
    return FilePatch(None if "new" in kinds else name, None if "deleted" in kinds else name), at


def _is_header(lines: list[str], within: Hunk | None) -> bool:
    """A hunk that changes "-- x" to "++ y" looks just like one."""
    if [line[:4] for line in lines[:2]] != ["--- ", "+++ "]:
        return False
    if within is None or _GITS_NAMES.fullmatch("\n".join(lines[:2])):
        return True
    return "".join(lines[2:]).startswith("@@") and not within.lacks_one_change


def _of_header(*header: str) -> FilePatch:
    old, new = (each[4:].partition("\t")[0].strip() for each in header)
    if old.startswith(("a/", "/dev/null")) and new.startswith(("b/", "/dev/null")):
        old, new = old.removeprefix("a/"), new.removeprefix("b/")
    if old == new == "/dev/null" or not (old and new):
        raise FileRefused("One of its files has no name.")
    # Two names are no move, as in a diff of x.orig and x. Git says so when it means one.
    source = None if old == "/dev/null" else old if new == "/dev/null" else new
    return FilePatch(source, None if new == "/dev/null" else new)


def _quoted(line: str) -> str:
    return f"`{one_line(printable(line), 100)}`"


def _add(patch: FilePatch, line: str) -> None:
    if not patch.hunks or (line.startswith("@@") and any(patch.hunks[-1].rows)):
        patch.hunks.append(Hunk())
    hunk = patch.hunks[-1]
    if line.startswith("@@") and patch.source:
        hunk.rows.clear()  # only a gap, which must not part it from an earlier @@
    if found := _RANGES.fullmatch(line):
        hunk.line, hunk.sizes = int(found[1]), (int(found[2] or 1), int(found[3] or 1))
    elif line.startswith("@@"):
        hunk.anchors += filter(None, [line.removeprefix("@@").removesuffix("@@").strip().removeprefix("...")])
    elif line[:1] in ("+", "") or (line[0] in " -" and patch.source):
        hunk.rows.append(line)
    else:
        raise FileRefused(f"This line starts with no sign that fits there: {_quoted(line)}.")


def created(patch: FilePatch) -> str:
    return "".join(f"{row[1:]}\n" for hunk in patch.hunks for row in hunk.rows)


def applied(hunks: Sequence[Hunk], file: TextFile, masks: Masks) -> TextFile:
    """Each hunk is looked for after the one before. Lines that it only quotes stay as the file has them."""
    lines, result, done, removed = file.shown()[: file.length], list[str](), 0, set[int]()
    hunks = [each for each in hunks if each.rows]
    for at, hunk in enumerate(hunks):
        try:
            first = _anchored(hunk, lines, done, file, masks)
            if hunk.quoted:
                _require_order(hunk, lines, first, done, removed)
                start = _start_of(hunks[at:], lines, max(first, done), file, masks)
            elif (start := _place_of_insertion(hunk, hunks[at - 1] if at else None, first, len(lines))) < done:
                raise FileRefused(_OUT_OF_ORDER)
        except FileRefused as error:
            raise FileRefused(f"Its hunk {at + 1} does not fit. {error}") from None
        result += lines[done:start]
        done = start
        for row in hunk.rows:
            if row[:1] == "-":
                removed.add(done)
            else:
                result.append(row[1:] if row[:1] == "+" else lines[done])
            done += row[:1] != "+"
    result += lines[done:]
    return file.rewritten("\n".join([*result, *([] if file.lines[-1] else [""])]))


def _anchored(hunk: Hunk, lines: list[str], first: int, file: TextFile, masks: Masks) -> int:
    """The line of its last anchor, or `first` if it has none."""
    for depth, anchor in enumerate(hunk.anchors):
        places = [at for at, line in enumerate(lines) if line.strip() == anchor]
        if not (places := places or [at for at, line in enumerate(lines) if line.strip().startswith(anchor)]):
            raise FileRefused(f"The file lacks the line after its @@. {nearest_to(file, [anchor], masks)}")
        if depth and places[-1] < first:
            raise FileRefused(f"The file has no {_quoted(anchor)} after {_quoted(hunk.anchors[depth - 1])}.")
        # An earlier hunk may have passed it, if both are in one function.
        first = next((at for at in places if at >= first), places[-1])
    return first


def _place_of_insertion(hunk: Hunk, before: Hunk | None, first: int, length: int) -> int:
    """Of a hunk that quotes no line."""
    if hunk.is_at_end:
        return length
    if hunk.line is not None:
        return min(max(hunk.line, first + 1 if hunk.anchors else 0), length)
    if hunk.anchors:
        return first + 1
    # A hunk that changes nothing is there to show the place.
    return first if before and all(row[:1] in ("", " ") for row in before.rows) else length


def _require_order(hunk: Hunk, lines: list[str], first: int, done: int, removed: Collection[int]) -> None:
    """If its anchor or its number points to lines that have been passed, the same lines further on are not meant."""
    wanted = hunk.quoted
    for start in _starts(lines[: done + len(wanted) - 1], wanted, 0, str.rstrip):
        is_pointed_to = start >= first or start + 1 == hunk.line
        if is_pointed_to and not any(at in removed for at in range(start, start + len(wanted))):
            raise FileRefused(_OUT_OF_ORDER)


def _start_of(hunks: Sequence[Hunk], lines: list[str], first: int, file: TextFile, masks: Masks) -> int:
    """Of the first of those that are left."""
    hunk, wanted = hunks[0], hunks[0].quoted
    starts = _starts(lines, wanted, first, str) or _starts(lines, wanted, first, str.rstrip)
    if hunk.is_at_end:
        starts = [start for start in starts if start + len(wanted) == len(lines)] or starts
    if not starts:
        raise FileRefused(_OUT_OF_ORDER if _starts(lines, wanted, 0, str.rstrip) else nearest_to(file, wanted, masks))
    if hunk.line is not None and hunk.line - 1 in starts:
        return hunk.line - 1
    # Codex takes the first place. That is sure to be meant only if each of the others has a hunk too.
    if starts[1:] and not hunk.anchors and len(starts) > sum(each.quoted == wanted for each in hunks):
        where = ", ".join(str(start + 1) for start in starts[:10])
        raise FileRefused(f"Its lines stand in {len(starts):,} places, at lines {where}. Quote more of those around.")
    return starts[0]


def _starts(lines: list[str], wanted: list[str], first: int, form: Callable[[str], str]) -> list[int]:
    lines, wanted = list(map(form, lines)), list(map(form, wanted))
    return [at for at in range(first, len(lines)) if lines[at] == wanted[0] and lines[at : at + len(wanted)] == wanted]
