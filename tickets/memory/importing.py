"""Taking in the facts of a file that the operator has written or edited."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from tickets.db.ledger import Refusal
from tickets.memory import facts, similarity
from tickets.memory.tables import BY_OPERATOR, Fact, Namespace, new_name


@dataclass(frozen=True)
class ImportedFact:
    namespace: Namespace
    text: str
    name: str | None = None
    confidence: float = 1.0
    sources: tuple[str, ...] = (BY_OPERATOR,)
    learned_at: datetime | None = None
    environment: str | None = None


@dataclass(frozen=True)
class MemoryFile:
    entries: list[ImportedFact]
    namespaces: set[Namespace]  # those with a heading, be it an empty one
    as_of: datetime | None  # whoever edited the file has not seen later facts


@dataclass
class Changes:
    """Each holds facts' texts."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # known, and not in the file
    still_forgotten: list[str] = field(default_factory=list)


def import_facts(db: Session, memory_file: MemoryFile, per_repo: int, *, prune: bool, dry_run: bool) -> Changes:
    facts.lock(db)
    changes, sizes = Changes(), Counter(fact.repo for fact in facts.known(db))
    by_name = {fact.name: fact for fact in db.scalars(select(Fact))}
    named = [(entry, by_name[entry.name]) for entry in memory_file.entries if entry.name in by_name]
    for entry, fact in named:
        outcome = changes.still_forgotten if fact.forgotten_at else _revise(db, fact, entry, changes)
        outcome.append(entry.text)
    listed = {fact.name for _, fact in named}
    by_words = {(fact.namespace, similarity.words(fact.text)): fact for fact in facts.known(db)}
    for entry in (entry for entry in memory_file.entries if entry.name not in by_name):
        key = entry.namespace, similarity.words(entry.text)
        (changes.unchanged if key in by_words else changes.added).append(entry.text)
        if key not in by_words:
            db.add(by_words.setdefault(key, _new(entry)))
        listed.add(by_words[key].name)
    absent = [fact for fact in facts.known(db) if fact.name not in listed and _was_in_view(fact, memory_file)]
    (changes.forgotten if prune else changes.left_out).extend(fact.text for fact in absent)
    if prune:
        facts.forget(db, [fact.name for fact in absent])
    for repo, size in Counter(fact.repo for fact in facts.known(db)).items():
        if size > max(per_repo, sizes[repo]):
            where = repo or "no repository"
            raise Refusal(f"that makes {size:,} facts for {where}; remove some, or raise memory.facts_per_repo")
    if dry_run:
        db.rollback()
    return changes


def _revise(db: Session, fact: Fact, entry: ImportedFact, changes: Changes) -> list[str]:
    if (fact.namespace, fact.text, fact.confidence) == (entry.namespace, entry.text, entry.confidence):
        return changes.unchanged
    if not similarity.is_same(fact.text, entry.text):
        # What was corrected must not be learned again.
        db.add(Fact(**fact.namespace._asdict(), text=fact.text, confidence=0, sources=(), forgotten_at=clock.now()))
    if fact.text != entry.text:
        fact.sources, fact.embedder, fact.vector, fact.environment = (BY_OPERATOR,), None, None, None
    fact.repo, fact.audience, fact.is_private = entry.namespace
    fact.text, fact.confidence = entry.text, entry.confidence
    return changes.changed


def _new(entry: ImportedFact) -> Fact:
    return Fact(
        **entry.namespace._asdict(),
        name=entry.name or new_name(),
        text=entry.text,
        confidence=entry.confidence,
        sources=entry.sources,
        learned_at=entry.learned_at,
        environment=entry.environment,
    )


def _was_in_view(fact: Fact, memory_file: MemoryFile) -> bool:
    return fact.namespace in memory_file.namespaces and (
        memory_file.as_of is None or fact.learned_at <= memory_file.as_of
    )
