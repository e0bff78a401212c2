"""Keeping the parsing of long texts out of transactions. Like a look-up, it is asked for, and done outside."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, TypeVar

T = TypeVar("T")
Parse = tuple[Callable[[str, str], Any], str, str]  # a function and its arguments

LONG_TEXT_CHARS = 2000

_parsed: ContextVar[Mapping[Parse, Any] | None] = ContextVar("parsed", default=None)


class ParseNeeded(Exception):
    def __init__(self, parse: Parse) -> None:
        super().__init__(f"needs {parse[0].__name__} of a long text")
        self.parse = parse


@contextmanager
def already_parsed(parsed: Mapping[Parse, Any] | None) -> Iterator[None]:
    """Within this, parsing a long text raises ParseNeeded, unless the result is in `parsed`."""
    token = _parsed.set(parsed)
    try:
        yield
    finally:
        _parsed.reset(token)


def text_parser(parse: Callable[[str, str], T]) -> Callable[[str, str], T]:
    """For a pure function whose first argument is somebody's text."""
    cached = lru_cache(maxsize=16)(parse)  # each rule asks about the same text

    @wraps(parse)
    def result(text: str, other: str) -> T:
        if len(text) <= LONG_TEXT_CHARS or (parsed := _parsed.get()) is None:
            return cached(text, other)
        if (key := (cached, text, other)) not in parsed:
            raise ParseNeeded(key)
        found: T = parsed[key]
        return found

    return result
