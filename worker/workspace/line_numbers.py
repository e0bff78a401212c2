"""Showing a file's lines with their numbers, and keeping those numbers out of files."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise, takewhile

from adapters.text import one_line, printable
from worker.workspace.corruption import Masks
from worker.workspace.text_file import TextFile, differing, masked, readable

FOOTER_BYTES = 100
_EXCERPT_CHARS = 300  # of a line
NEAR_CHARS = 16_000  # of the text on either side, which can give a secret away
_NUMBERED = re.compile(r" *(\d{1,9})[\t→](.*)")
_NUMBER_COLUMN = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_SEARCHED = re.compile(r"(\d{1,9})[:-] (.*)")
_TABLES = (".tsv", ".tab", ".csv", ".txt", ".dat", ".out", ".sql", ".conllu")


def page(file: TextFile, first: int, last: int, room: int, masks: Masks) -> str:
    """As many of the lines from `first` to `last`, counted from 1, as fit."""
    total = file.length
    if first > total:
        return f"[nothing to show: the file has {total} lines]"
    last = min(last, total)
    end = min(last, last_that_fits(file, first, room))
    lines = _shown(file, first, end, masks, room)
    text = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
    if len(content := text.encode()) > (room := room - FOOTER_BYTES):
        # A mask can be longer than what it hides.
        whole, _, part = content[:room].decode(errors="ignore").rpartition("\n")
        text, end = whole or f"{part}[line cut]", first + whole.count("\n")
    text += "\n" * (end < len(file.lines))
    if end < last:
        return f"{text}[the file has {total} lines; go on with start_line={end + 1}]"
    return text if end == total else f"{text}[the file has {total} lines]"


def last_that_fits(file: TextFile, first: int, room: int) -> int:
    """`first`, if not even that does."""
    lines = enumerate(file.lines[first - 1 : first + room], first)
    sizes = accumulate(len(readable(f"{number}\t{line}\n").encode()) for number, line in lines)
    return first + max(sum(1 for _ in takewhile(lambda size: size <= room - FOOTER_BYTES, sizes)) - 1, 0)


def excerpt(file: TextFile, spans: Sequence[tuple[int, int]], masks: Masks) -> str:
    """Each span has its first line and its last, counted from 1. They may overlap, or reach beyond the file."""
    numbers = sorted({each for first, last in spans for each in range(max(first, 1), min(last, file.length) + 1)})
    firsts = [number for before, number in pairwise([-1, *numbers]) if number != before + 1]
    lasts = [number for number, after in pairwise([*numbers, -1]) if after != number + 1]
    return "\n…\n".join(
        "\n".join(
            f"{number}\t{line[:_EXCERPT_CHARS]}{'[line cut]' * (len(line) > _EXCERPT_CHARS)}"
            for number, line in enumerate(_shown(file, first, last, masks, _EXCERPT_CHARS), first)
        )
        for first, last in zip(firsts, lasts, strict=True)
    )


def _shown(file: TextFile, first: int, last: int, masks: Masks, width: int) -> list[str]:
    """Masked before they are numbered or cut, either of which can leave a secret unrecognisable."""
    before = readable("\n".join([*file.lines[max(first - 200, 0) : first - 1], ""])[-NEAR_CHARS:])
    after = readable("\n".join(["", *file.lines[last : last + 200]])[:NEAR_CHARS])
    text = readable("\n".join(line[: width + NEAR_CHARS] for line in file.lines[first - 1 : last]))
    skipped = before.count("\n")
    lines = masked(before + text + after).split("\n")[skipped : skipped + last - first + 1]
    masks.note(text, "\n".join(lines))
    return lines


def unnumbered_edit(file: TextFile, old: str, new: str) -> tuple[str, str]:
    """Without read_file's numbers, if `old` was plainly copied with them. In a table they may be its first column."""
    bare = _without_numbers(old, throughout=True)
    if old in file.flat or bare == old or not bare.strip() or _NUMBER_COLUMN.search(file.flat):
        return old, new
    # A number stands only at the start of a line.
    if bare in file.flat and not re.search(rf"(?m)^[ \t]*{re.escape(bare)}", file.flat):
        return old, new
    return bare, _without_numbers(new, throughout=False)


def _without_numbers(text: str, *, throughout: bool) -> str:
    """As it was before read_file numbered it. With `throughout`, only if every line has a number."""
    bare, following = [], ""
    for line in text.removesuffix("\n").split("\n"):
        # An empty line is often copied without its tab.
        if match := _NUMBERED.fullmatch(f"{line}\t" if line == following else line):
            line, following = match[2], str(int(match[1]) + 1)
        elif throughout:
            return text
        bare.append(line)
    return "\n".join(bare) + "\n" * text.endswith("\n")


def copied_number(old: TextFile, new: TextFile, name: str) -> str | None:
    """Why the text that `new` adds is not to be trusted, if a line starts with a number as a tool shows one."""
    head, before, after = differing(old.lines, new.lines)
    known = set(before)
    added = [
        (at, line) for at, line in enumerate(after, head + 1) if line.lstrip(" ")[:1].isdigit() and line not in known
    ]
    numbers = {at: int(match[1]) for at, line in added if (match := _NUMBERED.fullmatch(line))}
    # A table's first column can count too, so there only the file's own line after its number is a sign.
    is_table = name.lower().endswith(_TABLES) or (numbers and _NUMBER_COLUMN.search(old.flat))
    for at, line in added:
        match = _NUMBERED.fullmatch(line) or _SEARCHED.fullmatch(line)
        is_own_line = match and match[2].strip() and [match[2]] == old.lines[int(match[1]) - 1 : int(match[1])]
        is_counting = at in numbers and (numbers[at] == at or numbers.get(at + 1) == numbers[at] + 1)
        if is_own_line or (is_counting and not is_table):
            shown = one_line(printable(masked(readable(line))), 80)
            return f"It would hold a line number, as a tool shows one: `{shown}`. Give each line without its number."
    return None
