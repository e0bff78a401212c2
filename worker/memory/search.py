"""Ranking facts by their words and, where there is an embedder, by their meaning."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from adapters import fulltext
from adapters.llm.embedding import Embedder, Vector, similarity
from adapters.llm.messages import ModelFailure
from adapters.redaction import redact
from tickets.budgets import usage
from tickets.db.ledger import Ledger
from tickets.memory import vectors
from tickets.memory.tables import Fact

log = structlog.get_logger()

# A ticket's first step waits for this.
EMBEDDING_SECONDS = 10.0
_BATCH = 32
_RANK_OFFSET = 10  # of reciprocal rank fusion: the larger, the less a first place counts


@dataclass(frozen=True)
class Search:
    ledger: Ledger
    embedder: Embedder | None
    least_similarity: float
    ticket_id: int | None = None  # whose usage the embeddings are

    async def rank(self, query: str, facts: Sequence[Fact]) -> list[Fact]:
        """Those that match, best first."""
        if not (facts and query.strip()):
            return []
        hits = await asyncio.to_thread(fulltext.rank, query, [fact.text for fact in facts], len(facts))
        scores: dict[Fact, float] = defaultdict(float)
        for ranking in ([facts[hit.position] for hit in hits], await self._by_meaning(query, facts)):
            for place, fact in enumerate(ranking):
                scores[fact] += (1 + fact.confidence) / (_RANK_OFFSET + place)
        return sorted(scores, key=scores.__getitem__, reverse=True)

    async def _by_meaning(self, query: str, facts: Sequence[Fact]) -> list[Fact]:
        if self.embedder is None:
            return []
        stored = await self.ledger.read(vectors.load, self.embedder.name, {fact.repo for fact in facts})
        asked: Vector = ()
        try:
            async with asyncio.timeout(EMBEDDING_SECONDS):
                [asked] = await self._embed([redact(query)])
                lacking = [fact for fact in facts if len(stored.get(fact.name, ())) != len(asked)]
                for start in range(0, len(lacking), _BATCH):
                    stored |= await self._fill_in(lacking[start : start + _BATCH])
        except (ModelFailure, TimeoutError) as error:
            log.warning("memory.not_embedded", error=str(error) or f"no answer in {EMBEDDING_SECONDS:g} seconds")
        comparable = [fact for fact in facts if asked and len(stored.get(fact.name, ())) == len(asked)]
        near = await asyncio.to_thread(lambda: {fact: similarity(asked, stored[fact.name]) for fact in comparable})
        return sorted((fact for fact in near if near[fact] >= self.least_similarity), key=lambda fact: -near[fact])

    async def _fill_in(self, facts: Sequence[Fact]) -> dict[str, Vector]:
        assert self.embedder
        made = await self._embed([fact.text for fact in facts])
        await self.ledger.write(vectors.save_vectors, self.embedder.name, facts, made)
        return {fact.name: vector for fact, vector in zip(facts, made, strict=True)}

    async def _embed(self, texts: Sequence[str]) -> list[Vector]:
        assert self.embedder
        embedded = await self.embedder.embed_counted(texts)
        if embedded.usage:
            await self.ledger.write(usage.record, embedded.usage, "recall", ticket_id=self.ticket_id)
        return embedded.vectors
