"""The `[memory]` table."""

from pydantic import BaseModel, Field

from tickets.memory.facts import Caps


class MemorySettings(BaseModel, extra="forbid", frozen=True):
    enabled: bool = True
    """`false` turns off remembering, recalling and learning. `signalbox memory` still works."""
    learn: bool = True
    """`false` spares the model call that draws facts from each finished ticket."""
    recall_tokens: int = Field(500, ge=0, le=20_000)
    """The tokens of facts in a ticket's first step. With 0, a worker has to search for facts."""
    facts_per_ticket: int = Field(20, ge=1, le=1_000)
    """The new facts that one ticket may store."""
    facts_per_repo: int = Field(500, ge=1, le=5_000)
    """Past this many, the least confident fact is dropped, but never the operator's. A search reads them all."""
    similarity: float = Field(0.2, ge=0, le=1)
    """The least cosine similarity that is a match. Raise it if every search finds every fact."""

    @property
    def is_learning(self) -> bool:
        return self.enabled and self.learn

    @property
    def caps(self) -> Caps:
        return Caps(self.facts_per_ticket, self.facts_per_repo)
