"""Finds what an edit did to a file by accident: marks of ours in place of its text, and a changed form."""

import asyncio
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from adapters.git import Git
from adapters.redaction import REDACTED, redact
from adapters.text import one_line, printable
from worker.files import MAX_FILE_BYTES
from worker.workspace.text_file import OTHER_ENCODING, UNREADABLE, TextFile, differing, is_utf8, masked, readable

_MASK = re.compile(f"{re.escape(REDACTED)}|{UNREADABLE}+")
_CUT = re.compile(
    r"\[(?:line cut|the file has \d+ lines(?:; go on with start_line=\d+)?|nothing to show: the file has \d+ lines"
    r"|… [\d,]+ characters left out …|This is cut\. Read or search the rest in \$SCRATCH/output/\w+\.txt)\]$"
)
_CONTEXT_CHARS, _MAX_NOTED = 40, 500
_SEARCHED_CHARS = 200  # of a long line, by `search`

Place = tuple[str, str, str]  # a mask, between what stands before and after it on its line, without spaces


class Masks:
    """Where a ticket's tool results had something masked. That tells a copied mask from the same word meant as text."""

    def __init__(self, record: Path) -> None:
        self._record = record

    def note(self, result: str, shown: str | None = None) -> None:
        shown = redact(result) if shown is None else shown
        if shown == result and UNREADABLE not in result:
            return
        honest = {place for place in _places(result.split("\n")) if place[1] == REDACTED}
        places = [place for place in _places(shown.split("\n")) if place not in honest][:_MAX_NOTED]
        with suppress(OSError), self._record.open("a", encoding="utf-8", errors="replace") as file:
            file.writelines(" ".join(place) + "\n" for place in places)

    def read(self) -> set[Place]:
        lines = self._record.read_text("utf-8", "replace").split("\n") if self._record.exists() else []
        return {(row[0], row[1], row[2]) for line in lines if len(row := line.split(" ")) == 3}


def copied_mark(old: TextFile, new: TextFile, masks: Masks | None) -> str | None:
    """Why the text that `new` adds is not to be trusted, if it holds a mark that stood for other text."""
    before, after = map(Counter, differing(old.lines, new.lines)[1:])
    added, lost = list((after - before).elements()), list((before - after).elements())
    if places := _places(added) - _places(lost):
        seen = masks.read() if masks else ()
        was_hidden = {REDACTED: _lost_a_secret(old, lost), UNREADABLE: not all(map(is_utf8, lost))}
        for place in islice(places, _MAX_NOTED):
            if was_hidden[place[1]] or any(_is_alike(place, each) for each in seen):
                what = "a secret" if place[1] == REDACTED else "bytes that are not UTF-8"
                return (
                    f"It would hold {place[1]}, which is how you are shown {what}, in place of the real text: "
                    f"`{printable(''.join(place))}`. Edit around that text, or copy it with a command."
                )
    spelt_out = {printable(line) for line in lost if not line.isprintable()} - before.keys()
    for line in added:
        is_excerpt = "…" in (line[:1], line[-1:]) and len(line.strip("…")) == _SEARCHED_CHARS
        if (
            (_CUT.search(line) and not any(map(_CUT.search, lost)))
            or (is_excerpt and line.strip("…") in readable(old.text))
            or line in spelt_out
        ):
            return (
                f"It would hold `…{one_line(printable(line[-80:]), 100)}`, which is how a tool's result was cut or "
                "spelt out, and not the file's text. Change only what you mean to, with edit_file."
            )
    return None


def changed_form(old: TextFile, new: TextFile) -> str | None:
    """A conversion that changes nothing else is taken to be meant."""
    if not old.text or (_ascii_of(old) == _ascii_of(new) and is_utf8(new.text)):
        return None
    if old.bom != new.bom:
        return "Its byte-order mark has changed, or its encoding."
    if set(old.ends) != set(new.ends) and new.ends:
        kept = Counter(old.lines[:-1]) & Counter(new.lines[:-1])
        as_before, as_now = (Counter(zip(file.lines, file.ends, strict=False)) for file in (old, new))
        if set(old.ends) == {"\r\n"} or (as_before & as_now).total() < kept.total():
            return f"Its line ends have changed: they were {' and '.join(sorted(map(ascii, set(old.ends))))}."
    added = [line for line in set(new.lines) - set(old.lines) if is_utf8(line)]
    if not is_utf8(old.text) and not "".join(set("".join(added)) - set(old.text)).isascii():
        return OTHER_ENCODING
    if is_utf8(old.text) and not old.text.isascii() and not is_utf8(new.text):
        return "It was UTF-8, and no longer is."
    return None


def corruption_of(before: bytes, after: bytes, masks: Masks) -> str | None:
    old, new = TextFile.of(before), TextFile.of(after)
    if old and old.bom and not new and after.startswith(old.bom):
        return "Some of it is not in the encoding that its byte-order mark names."
    return (copied_mark(old, new, masks) or changed_form(old, new)) if old and new else None


async def corruption_in(git: Git, base: str, tree: str, masks: Masks, exempt: Collection[str]) -> dict[str, str]:
    """By path. A command can do what the file tools refuse to."""
    compare = ("diff-tree", "-r", "-z", "-M", "--diff-filter=AMR", base, tree)
    fields, pairs = iter(await git.paths(*compare)), {}
    for field in fields:
        _, mode, before, after, status = field.split()
        path = [next(fields) for _ in range(2 if status[0] == "R" else 1)][-1]
        if mode.startswith("100") and before != after and path not in exempt:
            pairs[path] = (before, after)
    sizes = await git.blob_sizes([blob for pair in pairs.values() for blob in pair])
    paths = [path for path, pair in pairs.items() if all(sizes.get(blob, 0) <= MAX_FILE_BYTES for blob in pair)]
    found = {}
    for batch in _batches(paths, [sum(sizes.get(blob, 0) for blob in pairs[path]) for path in paths]):
        contents = await git.blobs({blob for path in batch for blob in pairs[path]} & sizes.keys())
        for path in batch:
            old, new = (contents.get(blob, b"") for blob in pairs[path])
            if problem := await asyncio.to_thread(corruption_of, old, new, masks):
                found[path] = problem
    return found


def _batches(paths: list[str], sizes: list[int]) -> list[list[str]]:
    batches, room = list[list[str]](), 0
    for path, size in zip(paths, sizes, strict=True):
        if size >= room:
            batches.append([])
            room = 2 * MAX_FILE_BYTES
        batches[-1].append(path)
        room -= size
    return batches


def _places(lines: Iterable[str]) -> Counter[Place]:
    squeezed = ("".join(each.split()) for each in lines if _MASK.search(each))
    return Counter(
        (
            line[max(mask.start() - _CONTEXT_CHARS, 0) : mask.start()],
            mask[0] if mask[0] == REDACTED else UNREADABLE,
            line[mask.end() : mask.end() + _CONTEXT_CHARS],
        )
        for line in squeezed
        for mask in _MASK.finditer(line)
    )


def _is_alike(written: Place, seen: Place) -> bool:
    """What was seen can follow a line number or a diff's sign, and what is written can follow a new keyword."""
    shorter, longer = sorted((written[0], seen[0]), key=len)
    if written[1] != seen[1]:
        return False
    if re.search(r"[^\W\d]", shorter):
        return longer.endswith(shorter.lstrip("0123456789:+-"))
    return seen[0].endswith(written[0]) and written[2] == seen[2]


def _lost_a_secret(old: TextFile, lost: Collection[str]) -> bool:
    """Whether a line is gone that the model was shown with a mask. Its context can decide that, so all is scanned."""
    return bool(lost) and not set(map(readable, lost)) <= set(masked(readable(old.flat)).split("\n"))


def _ascii_of(file: TextFile) -> bytes:
    return "\n".join(file.lines).rstrip("\n").encode("ascii", "ignore")
