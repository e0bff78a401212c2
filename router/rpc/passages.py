"""Other people's text, a page at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from adapters.redaction import redact
from adapters.text import counted, storable
from router.passages import Passage, shown
from tickets.db.ledger import Refusal
from tickets.runs.quoting import quoted

_NOTE_BYTES = 600  # left for what Signalbox says about a page
_TAG_BYTES = 400
_LEAST_BYTES = 600


def page_of(passages: Sequence[Passage], number: int, room: int) -> tuple[list[Passage], str | None]:
    """Those of one page, and a word on the others. Raises Refusal."""
    room = max(room - _NOTE_BYTES, _LEAST_BYTES + _TAG_BYTES)
    pages: list[list[Passage]] = [[]]
    used = 0
    for passage in passages:
        # Redacted before the cut, which could halve a secret.
        text = storable(redact(passage.text))
        growth = len(quoted("data", text).encode()) / (len(text.encode()) + _TAG_BYTES)  # quoting escapes our own tags
        for piece in _pieces(text, int((room - _TAG_BYTES) / max(growth, 1))):
            part = replace(passage, text=piece)
            size = len(shown(part).encode()) + 1
            if pages[-1] and used + size > room:
                pages.append([])
                used = 0
            pages[-1].append(part)
            used += size
    if number > len(pages):
        raise Refusal(f"It has only {counted(len(pages), 'page')}.")
    return pages[number - 1], f"Page {number} of {len(pages)}." if pages[1:] else None


def _pieces(text: str, limit: int) -> Iterator[str]:
    """Cut between lines where it can be."""
    data, start = text.encode(), 0
    while len(data) - start > limit:
        end = data.rfind(b"\n", start + limit // 2, start + limit) + 1 or start + limit
        while data[end] & 0xC0 == 0x80:  # the middle of a character
            end -= 1
        yield data[start:end].decode()
        start = end
    yield data[start:].decode()
