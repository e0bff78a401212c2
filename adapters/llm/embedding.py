"""Text as vectors."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from adapters.llm.messages import Usage

Vector = Sequence[float]


@dataclass(frozen=True)
class Embedded:
    vectors: list[Vector]
    usage: Usage | None = None  # where the provider reports it


class Embedder(Protocol):
    name: str  # vectors compare only with others of the same name

    async def embed_counted(self, texts: Sequence[str]) -> Embedded:
        """Each of length 1, so that a dot product is their similarity. Raises ModelFailure."""
        ...

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        """For a caller with no ticket to charge."""
        return (await self.embed_counted(texts)).vectors

    async def close(self) -> None: ...


def similarity(one: Vector, other: Vector) -> float:
    return float(sum(map(operator.mul, one, other)))


def normalised(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    if not 0 < length < math.inf:
        raise ValueError("a vector is empty, zero or not finite")
    return [number / length for number in vector]


def embeddable(text: str) -> str:
    """Providers refuse a whole batch for one text that is empty, too long or not valid Unicode."""
    return text.strip().encode(errors="replace")[:4_000].decode(errors="ignore") or "(empty)"
