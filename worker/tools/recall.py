from pydantic import Field

from worker.context import archive
from worker.outcome import Outcome
from worker.tools.base import Context, Tool


class Recall(Tool):
    """Search your steps that are no longer in view. With `step`, read that one whole."""

    name = "recall"
    query: str = Field("", max_length=1_000)
    step: int | None = Field(None, ge=1, le=10**9)

    async def run(self, context: Context) -> Outcome:
        ledger = context.kit.ledger
        if self.step:
            return Outcome(await archive.step(ledger, context.run_id, self.step))
        return Outcome("\n".join(await archive.search(ledger, context.run_id, self.query)) or "Nothing matches.")
