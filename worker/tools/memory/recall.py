"""With memory enabled, it also searches the facts that earlier tickets learned."""

import asyncio
from dataclasses import replace
from functools import partial

from pydantic import Field
from sqlalchemy.orm import Session

from adapters import fulltext
from adapters.llm.messages import Message, Reply, ToolResult
from tickets.db.ledger import Ledger, Refusal
from tickets.memory import extractions
from tickets.memory.tables import Fact
from tickets.runs import transcript
from tickets.runs.quoting import quoted
from worker.context.history import as_text
from worker.memory import recall
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome

_MAX_FACTS = 10
_MAX_HITS = 8
_WITH_MEMORY = "Search facts from earlier tickets, and your steps that are out of view. With `step`, read that one."


class Recall(Tool):
    """Search your steps that are no longer in view. With `step`, read that one whole."""

    name = "recall"
    query: str = Field("", max_length=1_000)
    step: int | None = Field(None, ge=1, le=10**9)

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        spec = replace(cls.spec(), description=_WITH_MEMORY) if context.deps.config.memory.enabled else cls.spec()
        return [Offer(spec, cls.call)]

    async def run(self, context: ToolContext) -> Outcome:
        ledger = context.deps.ledger
        if self.step:
            return Outcome(await _read_step(ledger, context.run_id, self.step))
        steps = await _search_steps(ledger, context.run_id, self.query)
        if facts := await self._facts(context):
            text = "\n".join([recall.shown(facts), *steps])
            return Outcome(text, effect=partial(extractions.note_shown, facts=facts))
        return Outcome("\n".join(steps) or "Nothing matches.")

    async def _facts(self, context: ToolContext) -> list[Fact]:
        deps, ticket = context.deps, context.ticket
        if not deps.config.memory.enabled:
            return []
        environment = await context.environment.setup.environment(context.environment.egress)
        found = await recall.matching(deps, ticket, self.query, await recall.readable(deps, ticket, environment))
        return recall.within(found, context.room // 2)[:_MAX_FACTS]


async def _search_steps(ledger: Ledger, run_id: int, query: str) -> list[str]:
    """Excerpts of the steps that have left the prompt, best first."""
    texts = ["" if _is_recall(each) else as_text(each) for each in await ledger.read(_summarised, run_id)]
    hits = await asyncio.to_thread(fulltext.rank, query, texts, _MAX_HITS)
    return [quoted("data", hit.excerpt, step=str(hit.position + 1)) for hit in hits]


async def _read_step(ledger: Ledger, run_id: int, number: int) -> str:
    found = await ledger.read(transcript.messages, run_id, skip=number - 1, limit=1)
    if not found:
        raise Refusal(f"There is no step {number}.")
    return quoted("data", as_text(found[0]), step=str(number))


def _summarised(db: Session, run_id: int) -> list[Message]:
    summaries = transcript.summaries(db, run_id)
    return transcript.messages(db, run_id, limit=summaries[-1].last) if summaries else []


def _is_recall(message: Message) -> bool:
    """Earlier searches would match every later one, and crowd out what they found."""
    if isinstance(message, Reply):
        return bool(message.calls) and all(call.name == "recall" for call in message.calls)
    return isinstance(message, ToolResult) and message.name == "recall"
