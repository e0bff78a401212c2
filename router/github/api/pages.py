"""One answer to a conditional read."""

from dataclasses import dataclass
from typing import Any

from router.failures import TryLater


@dataclass(frozen=True)
class Page:
    body: Any
    etag: str | None = None
    has_more: bool = False
    last: int | None = None  # the number of the last page, if this is not it and GitHub tells

    def items(self, within: str | None = None) -> list[Any]:
        """`within` names the field that holds them, where GitHub wraps a list."""
        found = self.body.get(within) if within and isinstance(self.body, dict) else self.body
        if not isinstance(found, list):  # taken as empty, it would say that a write is absent
            raise TryLater("GitHub's answer is not the list that was asked for")
        return found
