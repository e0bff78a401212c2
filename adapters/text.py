"""Making other people's text safe to store, show and cut."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Terminal escapes, and the marks that make text display in another order than it is read.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")


def decoded(content: bytes) -> str:
    """UTF-8, or UTF-16 where a byte order mark says so. What cannot be read is replaced."""
    return content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")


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


def duration(seconds: float) -> str:
    """In the largest unit of which it holds two, rounded down."""
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(int(seconds // size), unit)
    return counted(max(int(seconds), 0), "second")
