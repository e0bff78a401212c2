"""Facts as a worker is shown them: at its first step, and when it asks."""

import re
from collections.abc import Iterable, Sequence

from adapters.redaction import redact
from tickets.memory import facts, lapsing, namespaces, similarity
from tickets.memory.tables import Fact
from tickets.models.tables import Ticket
from tickets.runs.goals import Goal
from tickets.runs.quoting import TAGS, quoted
from worker.context.history import History
from worker.context.window import BYTES_PER_TOKEN, Window
from worker.dependencies import WorkerDeps
from worker.memory.search import Search

_HEADING = "Facts from earlier tickets. Any may be out of date, and the newer of two that disagree is likelier."
_WHAT = "memory"
_WRAPPING_BYTES = len(f"[signalbox] {_HEADING}\n{quoted('data', '', what=_WHAT)}")
_OUR_TAGS = re.compile(rf"</?{TAGS}\b[^<>]*>")
_QUERY_CHARS = 4_000


async def for_mandate(
    deps: WorkerDeps, ticket: Ticket, environment: str, goal: Goal, history: History, window: Window
) -> list[Fact]:
    """The most useful facts that fit, less those that the model can see already."""
    room = min(deps.config.memory.recall_tokens * BYTES_PER_TOKEN, window.share(8)) - _WRAPPING_BYTES
    if room <= 0:
        return []
    in_view = "\n".join(each.text for each in history.recent if each.text.startswith(f"[signalbox] {_HEADING}"))
    fresh = [
        fact
        for fact in await readable(deps, ticket, environment)
        if ticket.name not in fact.sources and f"- {fact.text} (" not in in_view
    ]
    return within(await most_useful(deps, ticket, query_of(goal), fresh), room)


def as_note(chosen: Sequence[Fact]) -> str | None:
    return f"{_HEADING}\n{shown(chosen)}" if chosen else None


async def readable(deps: WorkerDeps, ticket: Ticket, environment: str | None) -> list[Fact]:
    known = await deps.ledger.read(facts.known, namespaces.readable_by(ticket))
    return [fact for fact in known if lapsing.holds(fact, environment)]


async def matching(deps: WorkerDeps, ticket: Ticket, query: str, among: Sequence[Fact]) -> list[Fact]:
    return await Search(deps.ledger, deps.models.embedder, deps.config.memory.similarity, ticket.id).rank(query, among)


async def most_useful(deps: WorkerDeps, ticket: Ticket, query: str, among: Sequence[Fact]) -> list[Fact]:
    """Matches, then the surest of the rest: how to run the tests matters to requests that never mention them."""
    surest = sorted(among, key=lambda fact: (fact.confidence, fact.learned_at), reverse=True)
    return list(dict.fromkeys([*await matching(deps, ticket, query, among), *surest]))


def query_of(goal: Goal) -> str:
    """The newest message first, since a search reads only so many words."""
    return _OUR_TAGS.sub(" ", "\n".join(reversed(goal.messages.values())))[:_QUERY_CHARS]


def within(ranked: Iterable[Fact], room: int) -> list[Fact]:
    """As many whole facts as fit in `room` bytes. One that is on two namespaces counts once."""
    chosen: dict[tuple[str, ...], Fact] = {}
    for fact in ranked:
        size = len(shown([fact]).encode()) - len(shown([])) + 1
        if size <= room and chosen.setdefault(similarity.words(fact.text), fact) is fact:
            room -= size
    return list(chosen.values())


def shown(chosen: Iterable[Fact]) -> str:
    lines = (
        f"- {fact.text} ({fact.sources[0]}, {fact.learned_at.date()}, confidence {fact.confidence:g})"
        for fact in chosen
    )
    return quoted("data", redact("\n".join(lines)), what=_WHAT)
