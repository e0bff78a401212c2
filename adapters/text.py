"""Decoding other people's text, and making it safe to store, show and cut."""

import re
from collections.abc import Sequence

# By byte-order mark. UTF-32's come first, since one of them starts like UTF-16's.
_MARKED = {"\ufeff".encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")}
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Terminal escapes, and the marks that make text display in another order than it is read.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


def decoded(content: bytes, errors: str = "replace") -> str:
    """UTF-8, or what its byte-order mark says. Nothing is guessed, because `encoded` has to give the same bytes."""
    mark = byte_order_mark(content)
    return content.removeprefix(mark).decode(_MARKED.get(mark, "utf-8"), errors)


def byte_order_mark(content: bytes) -> bytes:
    return next(filter(content.startswith, _MARKED), b"")


def encoded(text: str, mark: bytes) -> bytes:
    """As it would stand in a file that starts with `mark`."""
    return text.encode(_MARKED.get(mark, "utf-8"), "surrogateescape")


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and UTF-8 cannot hold half a surrogate pair."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Spells out control characters, so that they are seen and not obeyed."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def without_escapes(output: str) -> str:
    """Drops a program's colours and cursor moves."""
    return _ESCAPE.sub("", output)


def one_line(text: str, limit: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def head_and_tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(one_line(printable(name), 200) for name in names[:most]) + more


def duration(seconds: float) -> str:
    """In the largest unit of which it holds two, rounded down."""
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(int(seconds // size), unit)
    return counted(max(int(seconds), 0), "second")
