"""The texts that cost some parser or renderer most for their size."""

from base64 import b64encode, encodebytes
from collections.abc import Callable

PLAIN = "plain words"
_END = "a\n```\na"  # spoils the match of a run, and closes a fence
_TABLE = "|a" * 256 + "|\n" + "|-" * 256 + "|\n" + "a\n" * 256 + "\n"

# A start, and what is repeated after it.
_TEXTS: dict[str, tuple[str, str | Callable[[int], str]]] = {
    PLAIN: ("", "The quick brown fox jumps over the lazy dog. "),
    "four-byte characters": ("", "\U0001f600"),
    "unseen characters": ("", "\U000e0041"),
    "characters that normalise to 18": ("", "\ufdfa"),
    "padded tables": ("", _TABLE),
    "one-letter tables": ("", "a\n:-\n"),
    "empty cells": ("|" * 200 + "\n" + "|-" * 199 + "|\n", "|" * 200 + "\n"),
    "lines in deep lists": ("- " * 8_000, "a\n"),
    "nested quotes": ("", ">" * 399 + "\n\n"),
    "quotes that break off": ("", ">#\na\n"),
    "lists of one item": ("", "+\n-\n"),
    "empty lines": ("a", "\n"),
    "open brackets": ("", "!["),
    "unmatched emphasis": ("", "*_"),
    "code spans": ("", "`a"),
    "unmatched backticks": ("", lambda number: "a" + "`" * (number + 1)),
    "open tags": ("<div>", "<a b='"),
    "a long link, used often": ("[a]: https://example.com/" + "x" * 20_000 + "\n\n", "[a] "),
    "issue numbers": ("", "#1 "),
    "repositories": ("", lambda number: f"acme/{number} "),
    "commands in code": ("```\n", lambda number: f"@signalbox ap{number}rove\n"),
    "spaces after <": ("<", " "),
    "question marks": ("", "?"),
    "a loopback address": ("http://", "localhost"),
    "near secrets": ("", lambda number: f"key=a{number:07}B1c2D3 ghs_1_a-"),
    "URLs with passwords": ("", "https://a:b@git-codecommit.a.amazonaws.com/" + "a1" * 2_000 + " "),
    "near secrets in Base64": ("", lambda number: b64encode(b"key=a%07dB1c2D3 " % number * 20).decode() + " "),
    "near secrets in Base64, wrapped twice": (
        "",
        lambda number: encodebytes(encodebytes(b"key=a%07dB1c2D3 " % number * 20)).decode() + "a\n",
    ),
    "lines of Base64 that lead nowhere": ("", b64encode(b"a" * 45).decode() + " " + "+1" * 60 + " "),
    "curl commands": ("", 'curl -H "Authorization: Basic aaaaaaaa" '),
}
NAMES = tuple(_TEXTS)


def text_of(name: str, chars: int) -> str:
    """The mention does not come first, so that only a parser can tell that it counts."""
    start, unit = _TEXTS[name]
    text, number = f"Hello @signalbox\n\n{start}", 0
    while len(text) < chars:
        text += unit * (chars // len(unit)) if isinstance(unit, str) else unit(number)
        number += 1
    return text[: chars - len(_END)] + _END
