"""Text as vectors."""

from collections.abc import Sequence
from typing import Protocol

Vector = Sequence[float]


class Embedder(Protocol):
    name: str  # vectors compare only with others of the same name

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        """Each of length 1, so that a dot product is their similarity. Raises ModelFailure."""
        ...
