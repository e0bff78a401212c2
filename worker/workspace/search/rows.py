"""The lines that a search shows. They are masked in their file first, since a number or a cut can disguise a secret."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from adapters.redaction import REDACTED, secrets_in
from worker.workspace.corruption import Masks
from worker.workspace.line_numbers import NEAR_CHARS
from worker.workspace.search.scan import Hits, searched_text

_LINE_CHARS = 200

Span = tuple[int, int]


def rows(root: Path, hits: Hits, masks: Masks) -> list[str]:
    text = searched_text(root, hits.path) or ""
    lines = text.removesuffix("\n").split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    places = {at: column for at, column in hits.places if at < len(lines)}
    spans = []
    for at, column in places.items():
        start = starts[at] + max(0, min((column or 0) - _LINE_CHARS // 4, len(lines[at]) - _LINE_CHARS))
        spans.append((start, min(start + _LINE_CHARS, starts[at + 1] - 1)))
    secrets = list(_secrets_near(text, spans))
    parts = [_without(secrets, text, *span) for span in spans]
    masks.note("\n".join(text[start:end] for start, end in spans), "\n".join(parts))
    found: list[str] = []
    for (at, column), (start, end), part in zip(places.items(), spans, parts, strict=True):
        if found and at - 1 not in places and len(places) > hits.shown:
            found.append("--")
        sign = "-" if column is None else ":"
        found.append(f"{at + 1}{sign} {'…' * (start > starts[at])}{part}{'…' * (end < starts[at + 1] - 1)}")
    return found


def _secrets_near(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """In order, and none overlaps another."""
    regions: list[Span] = []
    for start, end in spans:
        start = max(start - NEAR_CHARS, 0)
        regions.append((regions.pop()[0] if regions and start <= regions[-1][1] else start, end + NEAR_CHARS))
    for at, last in regions:
        content, done = text[at:last].encode(), 0
        for start, end, _ in secrets_in(content):  # which counts bytes
            if end > done:
                first = at + len(content[done:start].decode(errors="ignore"))
                at, done = at + len(content[done:end].decode(errors="ignore")), end
                yield first, at


def _without(secrets: Sequence[Span], text: str, start: int, end: int) -> str:
    parts, at = [], bisect_right(secrets, start, key=lambda secret: secret[1])
    while at < len(secrets) and max(secrets[at][0], start) < end:
        parts += [text[start : secrets[at][0]], REDACTED]
        start, at = secrets[at][1], at + 1
    return "".join([*parts, text[start:end]])
