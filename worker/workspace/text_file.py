"""Putting a model's text into a file, so that the file keeps its encoding, its line ends and its untouched lines."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import takewhile
from operator import eq

from adapters.redaction import REDACTED, redact
from adapters.text import byte_order_mark, decoded, encoded
from worker.files import FileRefused

UNREADABLE = "\ufffd"
OTHER_ENCODING = (
    "It is not UTF-8, so new text in it has to be ASCII. For other characters, find out its encoding and write them "
    "in the shell, as with `iconv`."
)
_RAW_BYTE = re.compile("[\udc80-\udcff]")
_MAX_EXACT_PAIRS = 250_000  # of lines; past that, difflib passes over common lines to stay fast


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

    def rewritten(self, text: str) -> "TextFile":
        """With all of its text replaced. A line that is as the model was shown it stays as it really is."""
        self._require_encodable(text)
        new = TextFile(b"", text.removeprefix("\ufeff") if self.bom else text)
        shown = self._shown() if REDACTED in text or UNREADABLE in text else self.lines
        return self.with_lines(new.lines, shown, *new.ends[:1])

    def edited(self, old: str, new: str) -> "TextFile":
        """With the only `old` replaced, whatever line ends either has."""
        old, new = (each.removeprefix("\ufeff") if self.bom else each for each in (old, new))
        self._require_encodable(new)
        old, new = (re.sub("\r\n?" if "\r" in self.ends else "\r\n", "\n", each) for each in (old, new))
        if old[1:].endswith("\r") and "\r\n" in self.ends:
            old, new = old[:-1], new.removesuffix("\r")
        text = "\n".join(lines := self.lines)
        if old not in text:
            text = "\n".join(lines := self._shown())
        if (places := text.count(old)) != 1:
            advice = "Include more of the lines around it." if places else "Read the file again and copy it exactly."
            raise FileRefused(f"`old` stands in {places} places. {advice}")
        start = text.index(old)
        # In Shift-JIS and GBK, a character's second byte can look like a letter or a backslash.
        if start and not is_utf8(text[start - 1]) and "@" <= old[:1] <= "~" and old[:1] != new[:1]:
            raise FileRefused("`old` may start inside a character that is not UTF-8. Start it later, or use the shell.")
        return self.with_lines(text.replace(old, new).split("\n"), lines)

    def _shown(self) -> list[str]:
        lines = redact(readable("\n".join(self.lines))).split("\n")
        return lines if len(lines) == len(self.lines) else [readable(line) for line in self.lines]

    def _require_encodable(self, text: str) -> None:
        if not is_utf8(self.text) and not "".join(set(text) - set(self.text) - {UNREADABLE}).isascii():
            raise FileRefused(OTHER_ENCODING)

    def with_lines(self, lines: Sequence[str], shown: Sequence[str], first_end: str = "\n") -> "TextFile":
        """`shown` is how each of its own lines would stand in `lines`. A new line ends as the one in its place did."""
        own, ends = self.lines, self.ends or [first_end]
        if shown == own and len(set(ends)) == 1:
            return replace(self, text=ends[0].join(lines))
        # Lines that differ only in what is hidden cannot be told apart once one of them is added or removed.
        forms = Counter(form for form, _ in set(zip(shown, own, strict=True)))
        before, after = Counter(shown), Counter(lines)
        parts = []
        for line, place in zip(lines, _places(shown, lines), strict=True):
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
