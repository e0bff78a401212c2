"""Other people's text as a worker reads it: quoted with its author, a page at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from adapters.redaction import redact
from adapters.text import counted, one_line, storable
from router.github.marker import key_of, unmarked, was_marked
from router.github.payloads import User, actor_of
from rules.events import Actor
from tickets.db.ledger import Refusal
from tickets.runs.quoting import quoted

MAX_ITEMS = 1_000
"""Tools: the comments, reviews or messages that `look` reads from one list."""
_NOTE_BYTES = 600  # left for what Signalbox says about a page
_TAG_BYTES = 400
_LEAST_BYTES = 600


@dataclass(frozen=True)
class Passage:
    text: str
    author: Actor | None  # none if it could be anybody's
    about: Mapping[str, str | None] = field(default_factory=dict)
    key: str | None = None  # of our write, if it claims to be one
    edited: str | None = None  # its GraphQL id, if someone may have changed it since
    is_anybodys: bool = False  # whoever its author is


def written(item: Mapping[str, Any], text: str, /, **about: str | None) -> Passage:
    """Of an issue, a comment or a review on GitHub. `text` ends with its body."""
    user, key = item.get("user"), key_of(item.get("body"))
    author = actor_of(User.model_validate(user)) if user and user.get("login") != "ghost" else None
    about["at"] = item.get("created_at") or item.get("submitted_at")
    # Under a personal token, an edited post of ours would pass for its owner's own words.
    is_altered = key is None and was_marked(item.get("body"))
    return Passage(unmarked(text) if key else text, author, about, key, is_anybodys=is_altered)


def commented(comment: Mapping[str, Any], /, **about: str | None) -> Passage:
    passage = written(comment, comment.get("body") or "", **about)
    is_edited = comment.get("updated_at") != comment.get("created_at")
    return replace(passage, edited=comment["node_id"]) if is_edited else passage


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


def shown(passage: Passage, author: str | None = None) -> str:
    about = {name: one_line(storable(redact(value)), 200) for name, value in passage.about.items() if value}
    login = passage.author.login if passage.author else "unknown"
    return quoted("data", passage.text, author=author or login, **about)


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
