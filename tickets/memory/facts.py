"""Reading, adding and forgetting facts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from adapters import clock
from adapters.redaction import redact
from adapters.text import printable
from tickets.core import audit
from tickets.db.database import lock_name
from tickets.db.ledger import Refusal
from tickets.memory import extractions, lapsing, namespaces, similarity
from tickets.memory.tables import Fact, Namespace
from tickets.models.tables import Ticket
from tickets.runs.quoting import TAGS

MAX_CHARS = 400
"""Memory: one fact."""
_MAX_SOURCES = 5
_MAX_FORGOTTEN = 1_000
"""Memory: the forgotten facts of a repository whose text is kept, so that they are not learned again."""
_MOST_CONFIDENT = 0.99  # certainty is the operator's
# A model reads these, and an operator who checks the list would not see them.
_INVISIBLE = re.compile("[\u200b\u2060-\u2064\ufeff\U000e0000-\U000e007f]")
_HARNESS_TEXT = re.compile(rf"\[\s*signalbox\s*\]|</?{TAGS}(?:>|\s+\w+=)", re.IGNORECASE)


@dataclass(frozen=True)
class Caps:
    per_ticket: int
    per_repo: int


@dataclass(frozen=True)
class ProposedFact:
    text: str
    confidence: float
    repeats: str | None = None  # the name of a fact, on a model's word
    contradicts: str | None = None
    is_of_environment: bool | None = None  # on a model's word, if it gave one
    environment: str | None = None  # in which it was learned, if that is known


def lock(db: Session) -> None:
    lock_name(db, "memory")


def known(db: Session, where: ColumnElement[bool] | None = None) -> list[Fact]:
    """Oldest first."""
    found = select(Fact).where(Fact.forgotten_at.is_(None), true() if where is None else where)
    return sorted(db.scalars(found), key=lambda fact: (fact.learned_at, fact.text, fact.name))


def normalized(text: str) -> str:
    visible = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    line = printable(" ".join(redact(visible).split()))
    if not similarity.words(line):
        raise Refusal("The fact has no words.")
    if len(line) > MAX_CHARS:
        raise Refusal(f"The fact has {len(line):,} characters; keep it within {MAX_CHARS}.")
    return line


def add(db: Session, ticket: Ticket, proposed: ProposedFact, caps: Caps) -> Fact:
    """Takes the locked ticket, and returns the new fact or the one that it repeats. A Refusal has changed no fact."""
    namespace, text = namespaces.to_write(db, ticket), normalized(proposed.text)
    if _HARNESS_TEXT.search(text):
        raise Refusal("Not remembered: that is Signalbox's own text. State the fact in plain words.")
    extraction = extractions.of(db, ticket)
    lock(db)
    in_repo = known(db, Fact.repo == namespace.repo)
    neighbours = [fact for fact in in_repo if fact.namespace == namespace]
    if echoed := _repeated(text, proposed, known(db, Fact.name.in_(extraction.shown))):
        return echoed
    repeated = _repeated(text, proposed, neighbours)
    environment = _environment_of(text, proposed, repeated)
    if repeated:
        if not lapsing.holds(repeated, environment):
            _learn_anew(db, ticket, repeated, proposed.confidence)
        _confirm(db, ticket, repeated, proposed.confidence)
        repeated.environment = environment
        return repeated
    if any(similarity.is_rewording(text, fact.text) for fact in _forgotten(db, namespace.repo)):
        raise Refusal("Not remembered: the operator has had this fact forgotten.")
    if extraction.facts_added >= caps.per_ticket:
        raise Refusal(f"Not remembered: a ticket may add {caps.per_ticket} facts, and this one has.")
    _make_room(db, in_repo, caps.per_repo, proposed.environment)
    for other in neighbours:
        if not other.is_operators and (other.name == proposed.contradicts or similarity.is_opposite(text, other.text)):
            other.confidence = round(other.confidence / 2, 2)
    fact = Fact(**namespace._asdict(), text=text, confidence=round(proposed.confidence, 2), sources=(ticket.name,))
    fact.environment = environment
    db.add(fact)
    db.flush()
    extraction.facts_added += 1
    audit.record(db, ticket, audit.WORKER, "fact.added", fact=fact.name)
    return fact


def forget(db: Session, names: Collection[str]) -> list[Fact]:
    """All of them, or none."""
    lock(db)
    found = known(db, Fact.name.in_(names))
    if missing := sorted({*names} - {fact.name for fact in found}):
        raise Refusal(f"There is no fact {', '.join(missing)}, so nothing was forgotten; `signalbox memory` lists all.")
    for fact in found:
        fact.forgotten_at, fact.embedder, fact.vector = clock.now(), None, None
    for repo in {fact.repo for fact in found}:
        for fact in _forgotten(db, repo)[_MAX_FORGOTTEN:]:
            db.delete(fact)
    return found


def _forgotten(db: Session, repo: str | None) -> Sequence[Fact]:
    found = select(Fact).where(Fact.repo == repo, Fact.forgotten_at.is_not(None))
    return db.scalars(found.order_by(Fact.forgotten_at.desc())).all()


def _repeated(text: str, proposed: ProposedFact, among: Sequence[Fact]) -> Fact | None:
    same = (fact for fact in among if similarity.is_same(text, fact.text))
    named = (fact for fact in among if fact.name == proposed.repeats and similarity.could_repeat(text, fact.text))
    return next(same, None) or next(named, None)


def _environment_of(text: str, proposed: ProposedFact, repeated: Fact | None) -> str | None:
    """None for a fact that has no label, and whose words are not about the sandbox."""
    earlier = repeated.environment if repeated else None
    if proposed.is_of_environment is False or earlier == lapsing.ANY:
        return lapsing.ANY
    # A repeat keeps its first words, so only those can tie it to an environment.
    if not (proposed.is_of_environment or earlier or lapsing.reads_as_environment(repeated.text if repeated else text)):
        return None
    if proposed.environment is None:
        raise Refusal("Not remembered: it is about the sandbox, which changed during the work.")
    return proposed.environment


def _learn_anew(db: Session, ticket: Ticket, fact: Fact, confidence: float) -> None:
    """What tickets saw in another environment is no evidence for this one."""
    fact.sources, fact.confidence = (ticket.name,), round(confidence, 2)
    fact.learned_at = clock.now().replace(microsecond=0)
    audit.record(db, ticket, audit.WORKER, "fact.confirmed", fact=fact.name)


def _confirm(db: Session, ticket: Ticket, fact: Fact, confidence: float) -> None:
    """Each ticket counts once, however often it says so."""
    if ticket.name in fact.sources:
        return
    fact.sources = (fact.sources[0], *(*fact.sources[1:], ticket.name)[1 - _MAX_SOURCES :])
    if not fact.is_operators:
        fact.confidence = min(round(1 - (1 - fact.confidence) * (1 - confidence), 2), _MOST_CONFIDENT)
    audit.record(db, ticket, audit.WORKER, "fact.confirmed", fact=fact.name)


def _make_room(db: Session, in_repo: list[Fact], cap: int, environment: str | None) -> None:
    """At the cost of the fullest namespace, so that one busy channel cannot push out everyone else's facts."""
    if len(in_repo) < cap:
        return
    learned = [fact for fact in in_repo if not fact.is_operators]
    if not learned:
        raise Refusal(f"Not remembered: memory holds {cap} facts of the operator's here, which is all that it may.")
    sizes: Counter[Namespace] = Counter(fact.namespace for fact in learned)
    db.delete(
        min(learned, key=lambda fact: (-sizes[fact.namespace], lapsing.holds(fact, environment), fact.confidence))
    )
