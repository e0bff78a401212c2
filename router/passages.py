"""Other people's text, and how a worker reads it: quoted, with its author."""

from collections.abc import Mapping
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


@dataclass(frozen=True)
class Excerpt:
    """The two ends of a thread, or of one inline discussion, each oldest first."""

    start: tuple[Passage, ...]
    newest: tuple[Passage, ...] = ()
    between: int = 0  # the messages that are left out
    is_discussion: bool = False
    problem: str | None = None  # why its end could not be read

    @property
    def passages(self) -> tuple[Passage, ...]:
        return (*self.start, *self.newest)


def ends_of(messages: list[T]) -> tuple[list[T], list[T], int]:
    """The oldest, the newest, and how many lie between."""
    start, rest = messages[:MAX_OLDEST], messages[MAX_OLDEST:]
    return start, rest[-MAX_NEWEST:], max(len(rest) - MAX_NEWEST, 0)


def shown(passage: Passage, author: str | None = None) -> str:
    about = {name: one_line(storable(redact(value)), 200) for name, value in passage.about.items() if value}
    login = passage.author.login if passage.author else "unknown"
    return quoted("data", passage.text, author=author or login, **about)
