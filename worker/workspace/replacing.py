"""A run of replacements in one file: where each went, and why one does not fit."""

from adapters.text import counted, first_few
from worker.files import FileRefused
from worker.workspace.corruption import Masks
from worker.workspace.line_numbers import excerpt, unnumbered_edit
from worker.workspace.nearest import nearest_lines
from worker.workspace.text_file import Mismatch, TextFile

_SHOWN_PLACES = 8
_SHOWN_LINES = 12
_NAMED_PLACES = 30
_NEAREST_LINES = 40


class Replacements:
    def __init__(self, file: TextFile, masks: Masks) -> None:
        self.file = file
        self.count = 0
        self._masks = masks
        self._spans: list[tuple[int, int]] = []  # the first and last line of some new texts, counted from 1

    def make(self, old: str, new: str, *, everywhere: bool = False) -> None:
        old, new = unnumbered_edit(self.file, self.file.as_lf(old), self.file.as_lf(new))
        try:
            self.file, starts = self.file.replaced(old, new, everywhere=everywhere)
        except Mismatch as mismatch:
            raise FileRefused(self._several(mismatch.starts) if mismatch.starts else self._absent(old, new)) from None
        self._note(starts, old, new)

    def insert(self, after_line: int, text: str) -> None:
        if after_line > self.file.length:
            raise FileRefused(f"It has only {counted(self.file.length, 'line')}.")
        lines, text = self.file.lines, self.file.as_lf(text).removesuffix("\n")
        self.file = self.file.rewritten("\n".join([*lines[:after_line], text, *lines[after_line:]]))
        self._note([after_line], "", f"{text}\n")

    def shown(self) -> str:
        """Each new text with the lines around it. Of a long one, only its ends, since the model has just written it."""
        spans = [part for first, last in self._spans for part in ((first - 2, first + 1), (last - 1, last + 2))]
        spans += [(first, last) for first, last in self._spans if last - first < _SHOWN_LINES]
        more = self.count - len(self._spans)
        return excerpt(self.file, spans, self._masks) + (f"\n[and {counted(more, 'more place')}]" if more else "")

    def _note(self, starts: list[int], old: str, new: str) -> None:
        growth, height = new.count("\n") - old.count("\n"), new.removesuffix("\n").count("\n")

        def moved(line: int) -> int:
            return line + growth * sum(start + 1 < line for start in starts) if growth else line

        firsts = [start + 1 + growth * count for count, start in enumerate(starts[:_SHOWN_PLACES])]
        earlier = [(moved(first), moved(last)) for first, last in self._spans]
        self._spans = [*earlier, *((first, first + height) for first in firsts)][:_SHOWN_PLACES]
        self.count += len(starts)

    def _several(self, starts: list[int]) -> str:
        lines = list(dict.fromkeys(start + 1 for start in starts))
        where = first_few(list(map(str, lines)), _NAMED_PLACES)
        around = excerpt(self.file, [(line - 1, line + 1) for line in lines[:_SHOWN_PLACES]], self._masks)
        return (
            f"`old` stands in {len(starts):,} places, at {'lines' if lines[1:] else 'line'} {where}. "
            f"Include more of the text around it, or set `all`.\n{around}"
        )

    def _absent(self, old: str, new: str) -> str:
        is_done = len(new.strip()) > 20 and new not in old and new in self.file.flat
        done = " `new` is there already." if is_done else ""
        wanted = old.removesuffix("\n").split("\n")
        return f"`old` is not in it.{done} {nearest_to(self.file, wanted, self._masks)}"


def nearest_to(file: TextFile, wanted: list[str], masks: Masks) -> str:
    if (start := nearest_lines(file.lines, wanted)) is None:
        return "Nothing in it is much like that, so read it again."
    found = file.lines[start : start + len(wanted)]
    differs = next((at for at, pair in enumerate(zip(wanted, found, strict=False)) if pair[0] not in pair[1]), 0)
    is_spacing = "".join("".join(wanted).split()) in "".join("".join(found).split())
    first = start + max(differs - _NEAREST_LINES // 2, 0)
    lines = excerpt(file, [(first, min(start + len(wanted) + 1, first + _NEAREST_LINES))], masks)
    how = "differs only in its white space" if is_spacing else f"first differs at line {start + differs + 1}"
    return f"The nearest text {how}:\n{lines}"
