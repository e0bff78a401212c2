"""Patches as models write them: Codex's "*** Begin Patch", and unified diffs whose line numbers cannot be trusted."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from adapters.text import one_line, printable
from worker.files import FileRefused
from worker.workspace.corruption import Masks
from worker.workspace.replacing import nearest_to
from worker.workspace.text_file import TextFile

_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: *(.+?)\s*")
_MOVE = re.compile(r"\*\*\* Move to: *(.+?)\s*")
_RANGES = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+\d+(?:,\d+)? @@.*")
_CODEX = re.compile(r"^\*\*\* (?:Begin Patch|(?:Add|Update|Delete) File:)", re.MULTILINE)
# What only git writes, or only git can do.
_GITS = re.compile(r'^(?:index \w+\.\.|(?:old mode|new file mode 1(?!00644)|rename from|copy from|\\ |--- ")).', re.M)
_WRAPPING = re.compile(r"\A\s*```\w*\n|\n```\s*\Z")


@dataclass
class Hunk:
    anchors: list[str] = field(default_factory=list)  # lines that come before it, such as its function's first
    line: int | None = None  # where it says that it starts
    rows: list[str] = field(default_factory=list)  # each after its sign
    is_at_end: bool = False

    @property
    def quoted(self) -> list[str]:
        return [row[1:] for row in self.rows if row[:1] != "+"]


@dataclass
class FilePatch:
    source: str | None  # none for a new file
    target: str | None  # none for one that is deleted
    hunks: list[Hunk] = field(default_factory=list)


def is_for_git(text: str) -> bool:
    return not _CODEX.search(text) and bool(_GITS.search(text))


def parse(text: str) -> list[FilePatch]:
    lines = _WRAPPING.sub("", text.replace("\r\n", "\n")).strip("\n").split("\n")
    patches = _of_codex(lines) if _CODEX.search(text) else _of_diff(lines)
    if not patches:
        raise FileRefused('It names no file. Give a unified diff, or a patch that starts with "*** Begin Patch".')
    for hunk in (hunk for patch in patches for hunk in patch.hunks):
        while hunk.rows[-1:] == [""]:  # a gap before the next one
            hunk.rows.pop()
    return patches


def _of_codex(lines: list[str]) -> list[FilePatch]:
    patches: list[FilePatch] = []
    for line in lines:
        if found := _FILE.fullmatch(line):
            patches.append(
                FilePatch(None if found[1] == "Add" else found[2], None if found[1] == "Delete" else found[2])
            )
        elif line.rstrip() == "*** End Patch":
            if any(map(_FILE.fullmatch, lines[lines.index(line) :])):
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
    for at, line in enumerate(lines):
        if _is_header(lines, at):
            old, new = (each[4:].partition("\t")[0].strip() for each in lines[at : at + 2])
            if old.startswith(("a/", "/dev/null")) and new.startswith(("b/", "/dev/null")):
                old, new = old.removeprefix("a/"), new.removeprefix("b/")
            if old == new == "/dev/null":
                raise FileRefused("One of its files has no name.")
            # Two names are no move, as in a diff of x.orig and x. Git says so when it means one.
            source = None if old == "/dev/null" else old if new == "/dev/null" else new
            patches.append(FilePatch(source, None if new == "/dev/null" else new))
        elif patches and not (_is_header(lines, at - 1) or line.startswith(("diff ", "new file ", "deleted file "))):
            _add(patches[-1], line)
    return patches


def _is_header(lines: list[str], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 2]] == ["--- ", "+++ "] and "".join(lines[at + 2 : at + 3])[:2] == "@@"


def _add(patch: FilePatch, line: str) -> None:
    if not patch.hunks or (line.startswith("@@") and patch.hunks[-1].rows):
        patch.hunks.append(Hunk())
    hunk = patch.hunks[-1]
    if found := _RANGES.fullmatch(line):
        hunk.line = int(found[1])
    elif line.startswith("@@"):
        hunk.anchors += filter(None, [line.removeprefix("@@").removesuffix("@@").strip().removeprefix("...")])
    elif line[:1] in ("+", "") or (line[0] in " -" and patch.source):
        hunk.rows.append(line)
    else:
        raise FileRefused(f"This line starts with no sign that fits there: `{one_line(printable(line), 100)}`.")


def created(patch: FilePatch) -> str:
    return "".join(f"{row[1:]}\n" for hunk in patch.hunks for row in hunk.rows)


def applied(hunks: Sequence[Hunk], file: TextFile, masks: Masks) -> TextFile:
    """Each hunk is looked for after the one before. Lines that it only quotes stay as the file has them."""
    lines, result, done = file.shown()[: file.length], list[str](), 0
    hunks = [each for each in hunks if each.rows]
    for number, hunk in enumerate(hunks, 1):
        try:
            start = _start_of(hunks[number - 1 :], lines, done, file, masks)
        except FileRefused as error:
            raise FileRefused(f"Its hunk {number} does not fit. {error}") from None
        result += lines[done:start]
        done = start
        for row in hunk.rows:
            if row[:1] != "-":
                result.append(row[1:] if row[:1] == "+" else lines[done])
            done += row[:1] != "+"
    result += lines[done:]
    return file.rewritten("\n".join([*result, *([] if file.lines[-1] else [""])]))


def _start_of(hunks: Sequence[Hunk], lines: list[str], first: int, file: TextFile, masks: Masks) -> int:
    """Of the first of those that are left."""
    hunk = hunks[0]
    for anchor in hunk.anchors:
        # An earlier hunk may have passed it, if both are in one function.
        places = [at for at, line in enumerate(lines) if line.strip() == anchor]
        if not (places := places or [at for at, line in enumerate(lines) if line.strip().startswith(anchor)]):
            raise FileRefused(f"The file lacks the line after its @@. {nearest_to(file, [anchor], masks)}")
        first = next((at for at in places if at >= first), first)
    if not (wanted := hunk.quoted):
        start = hunk.line if hunk.line is not None else first + 1 if hunk.anchors else len(lines)
        return min(max(start, first), len(lines))
    starts = _starts(lines, wanted, first, str) or _starts(lines, wanted, first, str.rstrip)
    if hunk.is_at_end:
        starts = [start for start in starts if start + len(wanted) == len(lines)] or starts
    if not starts:
        is_earlier = bool(_starts(lines, wanted, 0, str.rstrip))
        raise FileRefused("Put the hunks in the file's order." if is_earlier else nearest_to(file, wanted, masks))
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
