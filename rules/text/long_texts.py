"""Keeping the parsing of long texts out of transactions. The ledger rolls back, parses, and starts again."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Parse = tuple[Callable[..., Any], tuple[object, ...]]  # a function and its arguments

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


def text_parser(parse: Callable[Concatenate[str, P], T]) -> Callable[Concatenate[str, P], T]:
    """For a pure function whose first argument is somebody's text, and whose others are positional."""
    cached = lru_cache(maxsize=16)(parse)  # each rule asks about the same text

    def result(text: str, /, *others: P.args, **_: P.kwargs) -> T:
        if len(text) <= LONG_TEXT_CHARS or (parsed := _parsed.get()) is None:
            return cached(text, *others)
        if (key := (cached, (text, *others))) not in parsed:
            raise ParseNeeded(key)
        found: T = parsed[key]
        return found

    return result
