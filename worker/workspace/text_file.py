"""Putting a model's text into a file, so that the file keeps its encoding, its line ends and its untouched lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, takewhile
from operator import eq

from adapters.redaction import REDACTED, secrets_in
from adapters.text import byte_order_mark, decoded, encoded
from worker.files import FileRefused

UNREADABLE = "\ufffd"
OTHER_ENCODING = (
    "It is not UTF-8, so new text in it has to be ASCII. For other characters, find out its encoding and write them "
    "in the shell, as with `iconv`."
)
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_MAX_EXACT_PAIRS = 250_000  # of lines; past that, difflib passes over common lines to stay fast


class Mismatch(Exception):
    """The text to replace is not there, or is there several times."""

    def __init__(self, starts: list[int]) -> None:
        self.starts = starts


@dataclass(frozen=True)
class TextFile:
    """No encoding is guessed: a byte that is not UTF-8 is a surrogate in `text`, and is written back as it was."""

    bom: bytes
    text: str

    @classmethod
    def of(cls, content: bytes) -> "TextFile | None":
        """None if it is binary."""
        try:
            file = cls(byte_order_mark(content), decoded(content, "surrogateescape"))
            return file if "\0" not in file.text and file.content == content else None
        except UnicodeError:  # UTF-16 and UTF-32 cannot carry a stray byte
            return None

    @property
    def content(self) -> bytes:
        return self.bom + encoded(self.text, self.bom)

    @cached_property
    def _parts(self) -> list[str]:
        return re.split(r"(\r?\n)" if "\n" in self.text else r"(\r)", self.text)

    @cached_property
    def lines(self) -> list[str]:
        """The last is what follows the last line end."""
        return self._parts[::2]

    @cached_property
    def ends(self) -> list[str]:
        return self._parts[1::2]

    @cached_property
    def flat(self) -> str:
        """With LF for every line end."""
        return self.text.replace("\r\n" if "\n" in self.text else "\r", "\n")

    @property
    def length(self) -> int:
        """In lines."""
        return len(self.lines) - (not self.lines[-1])

    @cached_property
    def _only_end(self) -> str | None:
        """None if it has several kinds."""
        if "\n" not in self.text:
            return "\r" if "\r" in self.text else "\n"
        return {0: "\n", self.text.count("\n"): "\r\n"}.get(self.text.count("\r\n"))

    def rewritten(self, text: str) -> "TextFile":
        """With all of its text replaced. A line that is as the model was shown it stays as it really is."""
        self._require_encodable(text)
        new = TextFile(b"", text.removeprefix("\ufeff") if self.bom else text)
        shown = self.shown() if REDACTED in text or UNREADABLE in text else self.lines
        return self.with_lines(new.lines, shown, new.ends[0] if new.ends else "\n")

    def as_lf(self, text: str) -> str:
        """A model's text, as it would stand in `flat`."""
        text = text.removeprefix("\ufeff") if self.bom else text
        return re.sub("\r\n?" if self._only_end == "\r" else "\r\n", "\n", text)

    def replaced(self, old: str, new: str, *, everywhere: bool = False) -> tuple["TextFile", list[int]]:
        """Also returns the lines, from 0, on which `old` started. Raises Mismatch. Both texts are `as_lf`."""
        self._require_encodable(new)
        if old[1:].endswith("\r") and "\r\n" in self.text:
            old, new = old[:-1], new.removesuffix("\r")
        is_hidden = old not in self.flat and (REDACTED in old or UNREADABLE in old)
        text = "\n".join(self.shown()) if is_hidden else self.flat
        *before, _ = pieces = text.split(old)
        height = old.count("\n")
        starts = [line - height for line in accumulate(piece.count("\n") + height for piece in before)]
        if not starts or (starts[1:] and not everywhere):
            raise Mismatch(starts)
        # In Shift-JIS and GBK, a character's second byte can look like a letter or a backslash.
        if "@" <= old[:1] <= "~" and old[:1] != new[:1] and not is_utf8("".join(each[-1:] for each in before)):
            raise FileRefused("`old` may start inside a character that is not UTF-8. Start it later, or use the shell.")
        if self._only_end and not is_hidden:
            return replace(self, text=new.join(pieces).replace("\n", self._only_end)), starts
        if is_hidden:
            return self._joined(pieces, old, new), starts
        # Keeping each line's own end is slow, so it is done only for the lines concerned.
        rows, first, last = self.text.split("\n"), max(starts[0] - 1, 0), starts[-1] + height + 1
        head, tail = "\n".join([*rows[:first], ""]), "\n".join(rows[last:])
        part = TextFile(b"", self.text[len(head) : len(self.text) - len(tail)])
        return replace(self, text=head + part._joined(part.flat.split(old), old, new).text + tail), starts

    def _joined(self, pieces: list[str], old: str, new: str) -> "TextFile":
        """`pieces` are its text around each `old`."""
        places = _places_after(pieces, old.count("\n"), new.count("\n")) if pieces[2:] else None
        return self.with_lines(new.join(pieces).split("\n"), old.join(pieces).split("\n"), places=places)

    def shown(self) -> list[str]:
        """Its lines as a model sees them."""
        return masked(readable(self.flat)).split("\n")

    def _require_encodable(self, text: str) -> None:
        if text.isascii() or is_utf8(self.text):
            return
        if not "".join(set(text) - set(self.text) - {UNREADABLE}).isascii():
            raise FileRefused(OTHER_ENCODING)

    def with_lines(
        self, lines: Sequence[str], shown: Sequence[str], first_end: str = "\n", places: Iterable[int] | None = None
    ) -> "TextFile":
        """`shown` is how each of its own lines would stand in `lines`. A new line ends as the one in its place did."""
        own, ends = self.lines, self.ends or [first_end]
        if shown == own and len(set(ends)) == 1:
            return replace(self, text=ends[0].join(lines))
        # Lines that differ only in what is hidden cannot be told apart once one of them is added or removed.
        forms = Counter(form for form, _ in set(zip(shown, own, strict=True)))
        before, after = Counter(shown), Counter(lines)
        parts = []
        for line, place in zip(lines, places or _places(shown, lines), strict=True):
            is_untouched = shown[place] == line and (forms[line] == 1 or before[line] == after[line])
            parts += [own[place] if is_untouched else line, ends[min(place, len(ends) - 1)]]
        return replace(self, text="".join(parts[:-1]))


def text_of(content: bytes, path: str) -> TextFile:
    if (file := TextFile.of(content)) is None:
        raise FileRefused(f"{path} is binary ({len(content):,} bytes), or UTF-16 with no mark. Use the shell.")
    return file


def is_utf8(text: str) -> bool:
    return not _RAW_BYTE.search(text)


def readable(text: str) -> str:
    """As a command's output would show it."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def masked(text: str) -> str:
    """Without its secrets, and with every line in its place. It must be `readable`."""
    content, parts, done = text.encode(), [], 0
    for start, end, _ in secrets_in(content):
        if start >= done:
            parts += [content[done:start], REDACTED.encode()]
        parts.append(b"\n" * content.count(b"\n", max(start, done), end))
        done = max(done, end)
    return b"".join([*parts, content[done:]]).decode(errors="replace")


def differing(old: Sequence[str], new: Sequence[str]) -> tuple[int, Sequence[str], Sequence[str]]:
    """How many lines they start with alike, and what each has between those and the lines that they end with alike."""
    head = _alike(old, new)
    tail = _alike(old[head:][::-1], new[head:][::-1])
    return head, old[head : len(old) - tail], new[head : len(new) - tail]


def _alike(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _places(old: Sequence[str], new: Sequence[str]) -> Iterator[int]:
    """For each new line, the old one that it is, replaces or follows."""
    head, before, after = differing(old, new)
    yield from range(head)
    matcher = SequenceMatcher(None, before, after, autojunk=len(before) * len(after) > _MAX_EXACT_PAIRS)
    for _, start, end, first, last in matcher.get_opcodes():
        yield from (max(head + min(start + offset, end - 1), 0) for offset in range(last - first))
    yield from range(head + len(before), len(old))


def _places_after(pieces: Sequence[str], old_ends: int, new_ends: int) -> Iterator[int]:
    """As `_places`, once each text between the pieces is replaced. Comparing would take long, as there can be many."""
    yield (line := 0)
    for count, piece in enumerate(pieces):
        if count:
            yield from (line + max(old_ends - left, 0) for left in reversed(range(new_ends)))
            line += old_ends
        yield from range(line + 1, line + 1 + piece.count("\n"))
        line += piece.count("\n")
