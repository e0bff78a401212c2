"""The `[memory]` table."""

from pydantic import BaseModel, Field

from tickets.memory.facts import Caps


class MemorySettings(BaseModel, extra="forbid", frozen=True):
    enabled: bool = True
    learn: bool = True  # from tickets that have ended, at one model call each
    recall_tokens: int = Field(500, ge=0, le=20_000)  # of facts in a ticket's first step
    facts_per_ticket: int = Field(20, ge=1, le=1_000)
    facts_per_repo: int = Field(500, ge=1, le=5_000)  # a search reads them all
    # Too low, and every search finds every fact. Some embedders score unrelated texts above 0.6.
    similarity: float = Field(0.2, ge=0, le=1)

    @property
    def is_learning(self) -> bool:
        return self.enabled and self.learn

    @property
    def caps(self) -> Caps:
        return Caps(self.facts_per_ticket, self.facts_per_repo)
