from pydantic import Field

from worker.outcome import Outcome
from worker.search.run import search
from worker.tools.base import Context, Tool


class Search(Tool):
    """Find lines by Python regex. `path` is a folder or glob."""

    name = "search"
    pattern: str = Field(max_length=2_000)
    path: str = ""

    async def run(self, context: Context) -> Outcome:
        return Outcome(await search(context.bench.workspace, self.pattern, self.path))
