"""Facts as a worker is shown them: at its first step, and when it asks."""

import re
from collections.abc import Iterable, Sequence

from adapters.redaction import redact
from tickets.memory import extractions, facts, namespaces, similarity
from tickets.memory.tables import Fact
from tickets.models.tables import Ticket
from tickets.runs.goals import Goal
from tickets.runs.quoting import TAGS, quoted
from worker.agent.builtin import Conversation
from worker.context.window import BYTES_PER_TOKEN
from worker.dependencies import WorkerDeps
from worker.journal.base import StepState
from worker.journal.lead import LeadJournal
from worker.memory.search import Search

_HEADING = "Facts from earlier tickets. Any may be out of date, and the newer of two that disagree is likelier."
_WHAT = "memory"
_WRAPPING_BYTES = len(f"[signalbox] {_HEADING}\n{quoted('data', '', what=_WHAT)}")
_OUR_TAGS = re.compile(rf"</?{TAGS}\b[^<>]*>")
_QUERY_CHARS = 4_000


class Recollection:
    def __init__(self, deps: WorkerDeps, journal: LeadJournal, talk: Conversation) -> None:
        self._deps = deps
        self._journal = journal
        self._talk = talk
        self._settled_mandate: int | None = None

    async def has_added_facts(self, state: StepState) -> bool:
        """Call before each step. Facts join the transcript once for each mandate, so the prompt only grows."""
        deps, ticket, settings = self._deps, state.ticket, self._deps.config.memory
        if not settings.enabled or self._settled_mandate == state.mandate.id:
            return False
        extraction = await deps.ledger.read(extractions.find, ticket.id)
        chosen = []
        if extraction is None or extraction.recalled_for != state.mandate.id:
            chosen = await self._choose(state)
            text = f"{_HEADING}\n{shown(chosen)}" if chosen else None
            await deps.ledger.write(self._journal.save_recall, state.mandate.id, chosen, text, settings.learn)
        self._settled_mandate = state.mandate.id
        return bool(chosen)

    async def _choose(self, state: StepState) -> list[Fact]:
        deps, ticket = self._deps, state.ticket
        room = min(deps.config.memory.recall_tokens * BYTES_PER_TOKEN, self._talk.window.share(8)) - _WRAPPING_BYTES
        if room <= 0:
            return []
        in_view = "\n".join(message.text for message in self._talk.history.recent if is_recollection(message.text))
        fresh = [
            fact
            for fact in await readable(deps, ticket)
            if ticket.name not in fact.sources and f"- {fact.text} (" not in in_view
        ]
        return within(await most_useful(deps, ticket, query_of(state.goal), fresh), room)


async def readable(deps: WorkerDeps, ticket: Ticket) -> list[Fact]:
    return await deps.ledger.read(facts.known, namespaces.readable_by(ticket))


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


def is_recollection(text: str) -> bool:
    return text.startswith(f"[signalbox] {_HEADING}")
