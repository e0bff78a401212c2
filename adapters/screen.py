"""What a terminal would show of a program's output."""

import codecs
import re

from adapters.redaction import REDACTED, secrets_in

# Only this much can still be redrawn, which keeps the cost of each move bounded. Nothing past it is lost.
_ROWS, _COLUMNS = 500, 4_096
_WIDEST_GAP = 200  # that a move to the right opens
# Output is drawn in batches, so that a secret is looked for with this much text on either side, wherever chunks end.
_BATCH, _CONTEXT = 160_000, 32_000
_LINE_END = re.compile(r"\r\0{0,3}\n")  # in UTF-16 and UTF-32 too
_STYLE = re.compile(r"\x1b(?:\[[0-?]*m|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>])")
_MOVE = re.compile(r"[\r\x08]|\x1b[78Mc]|\x1b\[([0-?]{0,64})[ -/]{0,4}([@-~])")
_UNFINISHED = re.compile(r"(?:\r\0{0,3}|\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b\n]*\x1b?|[()])?)\Z")
_SHORT_FORMS = {"\r": "G", "\x08": "D", "\x1b7": "s", "\x1b8": "u", "\x1bM": "A", "\x1bc": "H"}


class Screen:
    """Drops colours and applies redraws. Tabs and long lines stay as they are, and so does what a clear scrolls off.

    From the first redraw on it masks secrets, since one that is partly drawn over would no longer be recognised.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""  # not drawn yet
        self._before = ""  # what was printed last before that, unmasked
        self._has_moved = False
        self._done: list[str] = []
        self._rows = [""]
        self._row = self._column = 0
        self._saved = (0, 0)

    def add(self, chunk: bytes) -> str:
        """Returns the text that can no longer change."""
        self._held += self._decoder.decode(chunk)
        if len(self._held) >= _BATCH:
            self._advance(keep=_CONTEXT)
            self._scroll(min(len(self._rows) - _ROWS, self._row))
        done, self._done = self._done, []
        return "".join(done)

    def take(self, *, is_last: bool = True) -> str:
        """Returns the rest, and starts an empty screen."""
        self._held += self._decoder.decode(b"", final=is_last)
        self._advance(is_last=is_last)
        while len(self._rows) > self._row + 1 and not any(self._rows[-2:]):
            self._rows.pop()  # what a program has erased below its last words
        shown = "".join(self._done) + "\n".join(self._rows)
        self._done, self._rows, self._row, self._column = [], [""], 0, 0
        return shown

    def _advance(self, *, keep: int = 0, is_last: bool = False) -> None:
        """Draws what is held, but for about its last `keep` characters."""
        end = len(self._held) if is_last else _before_unfinished(self._held)
        text, unfinished = _LINE_END.sub("\n", _STYLE.sub("", self._held[:end])), self._held[end:]
        end = _before_unfinished(text[: _break_before(text, len(text) - keep)]) if keep else len(text)
        self._has_moved = self._has_moved or bool(_MOVE.search(text))
        if self._has_moved:
            masked, end = _masked(self._before, text, end)
            self._draw(masked)
        else:
            self._done.append(text[:end])  # out of reach, because nothing in it is masked
        self._before, self._held = (self._before + text[:end])[-_CONTEXT:], text[end:] + unfinished

    def _draw(self, text: str) -> None:
        start = 0
        for move in _MOVE.finditer(text):
            self._write(text[start : move.start()])
            start, number = move.end(), (move[1] or "").partition(";")[0]
            if not number or number.isdecimal():  # the others set modes
                self._move(move[2] or _SHORT_FORMS.get(move[0], ""), int(number or 0))
        self._write(text[start:])

    def _write(self, text: str) -> None:
        start = 0
        while (end := text.find("\n", start)) >= 0:
            self._overwrite(text[start:end])
            self._row, self._column, start = self._row + 1, 0, end + 1
            if self._row == len(self._rows):  # no row is left to draw over
                *lines, last = text[start:].rsplit("\n", _ROWS + 1)  # the first is out of reach, so may be many
                self._rows += [*lines, ""]
                self._row += len(lines)
                self._overwrite(last)
                return
        self._overwrite(text[start:])

    def _overwrite(self, text: str) -> None:
        if not text:
            return
        if (surplus := len(self._rows[self._row]) - _COLUMNS) > _COLUMNS:
            self._scroll(self._row)
            self._done.append(self._rows[0][:surplus])
            self._rows[0], self._column = self._rows[0][surplus:], max(self._column - surplus, 0)
        old, end = self._rows[self._row], self._column + len(text)
        self._rows[self._row] = old[: self._column].ljust(self._column) + text + old[end:]
        self._column = end

    def _scroll(self, count: int) -> None:
        if count > 0:
            self._done.append("\n".join(self._rows[:count]) + "\n")
            del self._rows[:count]
            self._row, self._saved = self._row - count, (self._saved[0] - count, self._saved[1])

    def _move(self, kind: str, number: int) -> None:
        row, column, count = self._row, self._column, max(number, 1)
        if kind in ("K", "J"):
            self._erase(kind, number)
        elif kind in ("H", "f"):  # where the screen's top is cannot be known, so nothing is drawn over
            if self._rows[-1]:
                self._rows.append("")
            row, column = len(self._rows) - 1, 0
        elif kind == "s":
            self._saved = (row, column)
        elif kind == "u":
            row, column = self._saved
        else:
            row += {"A": -count, "F": -count, "B": count, "E": count}.get(kind, 0)
            column = {"C": column + count, "D": column - count, "G": count - 1, "E": 0, "F": 0}.get(kind, column)
        self._row = min(max(row, len(self._rows) - _ROWS, 0), len(self._rows) - 1)
        self._column = min(max(column, 0), max(len(self._rows[self._row]), _WIDEST_GAP))

    def _erase(self, kind: str, part: int) -> None:
        line = self._rows[self._row]
        if part == 0:
            self._rows[self._row] = line[: self._column]
            if kind == "J":
                del self._rows[self._row + 1 :]
        elif kind == "K":
            rest = line[self._column + 1 :] if part == 1 else ""
            self._rows[self._row] = rest and rest.rjust(len(line))


def _masked(before: str, text: str, end: int) -> tuple[str, int]:
    """The text up to `end`, or to the end of a secret that lies across it, and where that is."""
    content, first = (before + text).encode(), len(before.encode())
    parts, start, last = [], first, first + len(text[:end].encode())
    for secret in secrets_in(content):
        if secret.end > start and secret.start < last:
            parts.append(content[start : secret.start].decode())
            start, last = secret.end, max(last, secret.end)
    return REDACTED.join([*parts, content[start:last].decode()]), len(content[first:last].decode())


def _break_before(text: str, end: int) -> int:
    """Between two lines or two words, if there is such a place nearby."""
    places = (text.rfind(mark, max(end - _CONTEXT, 0), max(end, 0)) + 1 for mark in '\n "')
    return next(filter(None, places), max(end, 0))


def _before_unfinished(text: str) -> int:
    found = _UNFINISHED.search(text, max(len(text) - _COLUMNS, 0))
    return found.start() if found else len(text)
