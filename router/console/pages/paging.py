"""One page of a longer list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

T = TypeVar("T")

PAGE_SIZE = 50
PageNumber = Annotated[int, Query(ge=1, le=100_000)]


@dataclass(frozen=True)
class Page(Generic[T]):
    rows: Sequence[T]
    number: int
    has_more: bool


@dataclass(frozen=True)
class Window:
    """Asks for one row more than it shows, which tells whether there is a next page without counting them all."""

    number: int
    size: int = PAGE_SIZE

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def stop(self) -> int:
        return self.start + self.size + 1

    def page(self, rows: Sequence[T]) -> Page[T]:
        """`rows` are those from `start` to `stop`."""
        return Page(rows[: self.size], self.number, len(rows) > self.size)
