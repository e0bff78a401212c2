"""Facts' embeddings. Each is kept with its embedder's name, and means nothing to another."""

import struct
from collections.abc import Collection, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from adapters.llm.embedding import Vector
from tickets.memory import facts
from tickets.memory.tables import Fact


def load(db: Session, embedder: str, repos: Collection[str | None]) -> dict[str, Vector]:
    """By the fact's name."""
    in_repos = Fact.repo.is_(None) | Fact.repo.in_([repo for repo in repos if repo])
    rows = db.execute(select(Fact.name, Fact.vector).where(Fact.embedder == embedder, in_repos))
    return {name: struct.unpack(f"<{len(packed) // 4}f", packed) for name, packed in rows if packed}


def save_vectors(db: Session, embedder: str, embedded: Sequence[Fact], vectors: Sequence[Vector]) -> None:
    facts.lock(db)
    for fact, vector in zip(embedded, vectors, strict=True):
        unchanged = update(Fact).where(Fact.name == fact.name, Fact.text == fact.text, Fact.forgotten_at.is_(None))
        db.execute(unchanged.values(embedder=embedder, vector=struct.pack(f"<{len(vector)}f", *vector)))
