"""With memory enabled, it also searches the facts that earlier tickets learned."""

from dataclasses import replace
from functools import partial

from pydantic import Field

from tickets.memory import extractions
from tickets.memory.tables import Fact
from worker.context import archive
from worker.memory import recall
from worker.tools.base import Offer, Tool, ToolContext
from worker.tools.outcome import Outcome

_MAX_FACTS = 10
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
            return Outcome(await archive.step(ledger, context.run_id, self.step))
        steps = await archive.search(ledger, context.run_id, self.query)
        if facts := await self._facts(context):
            text = "\n".join([recall.shown(facts), *steps])
            return Outcome(text, effect=partial(extractions.note_shown, facts=facts))
        return Outcome("\n".join(steps) or "Nothing matches.")

    async def _facts(self, context: ToolContext) -> list[Fact]:
        deps, ticket = context.deps, context.ticket
        if not deps.config.memory.enabled:
            return []
        found = await recall.matching(deps, ticket, self.query, await recall.readable(deps, ticket))
        return recall.within(found, context.room // 2)[:_MAX_FACTS]
