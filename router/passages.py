"""Other people's text, and how a worker reads it: quoted, with its author."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from adapters.redaction import redact
from adapters.text import one_line, storable
from rules.events import Actor, Attachment
from tickets.runs.quoting import quoted

T = TypeVar("T")

MAX_ITEMS = 1_000
"""Tools: the comments, reviews or messages that `look` reads from one list."""
MAX_OLDEST = 3
"""Messages: the first messages of a thread that come with a request."""
MAX_NEWEST = 40
"""Messages: the newest messages of a thread that come with a request."""
_BATCH = 50


@dataclass(frozen=True)
class Passage:
    text: str
    author: Actor | None  # none if it could be anybody's
    about: Mapping[str, str | None] = field(default_factory=dict)
    key: str | None = None  # of our write, if it claims to be one
    edited: str | None = None  # its GraphQL id, if someone may have changed it since
    is_anybodys: bool = False  # whoever its author is
    editors: tuple[Actor | None, ...] = ()  # once they have been asked for
    event_key: str = ""  # of a thread's message: the key that its event has, or would have
    files: tuple[Attachment, ...] = ()  # those that may be images
    embedded: tuple[Attachment, ...] = ()  # as an event's
    is_review: bool = False  # which `look` reads apart from the comments around it
    is_cut: bool = False  # its middle is left out


Sift = Callable[[list[Passage]], Awaitable[list[Passage]]]  # keeps those of a thread that would be news to the worker


@dataclass(frozen=True)
class Excerpt:
    """The two ends of a thread, or of a pull request's inline comments, each oldest first."""

    start: tuple[Passage, ...]
    newest: tuple[Passage, ...] = ()
    between: int = 0  # the messages that are left out
    is_inline: bool = False
    elsewhere: int = 0  # the inline comments of other discussions, if it holds only one
    problem: str | None = None  # why its end could not be read

    @property
    def passages(self) -> tuple[Passage, ...]:
        return (*self.start, *self.newest)


async def ends_of(messages: list[T], read: Callable[[list[T]], Awaitable[list[Passage]]]) -> Excerpt:
    """Reads inwards from each end until its places are filled, so what `read` leaves out takes none."""
    start: list[Passage] = []
    newest: list[Passage] = []
    while messages and len(newest) < MAX_NEWEST:
        newest, messages = await read(messages[-_BATCH:]) + newest, messages[:-_BATCH]
    while messages and len(start) < MAX_OLDEST:
        start, messages = start + await read(messages[:_BATCH]), messages[_BATCH:]
    kept = (*start, *newest)
    first, last = kept[:MAX_OLDEST], kept[MAX_OLDEST:][-MAX_NEWEST:]
    return Excerpt(first, last, len(messages) + len(kept) - len(first) - len(last))


def shown(passage: Passage, author: str | None = None) -> str:
    about = {name: one_line(storable(redact(value)), 200) for name, value in passage.about.items() if value}
    login = passage.author.login if passage.author else "unknown"
    return quoted("data", passage.text, author=author or login, **about)
