from pydantic import Field

from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome
from worker.workspace.search.run import search


class Search(Tool):
    """Find lines by Python regex. `path` is a folder or glob."""

    name = "search"
    pattern: str = Field(max_length=2_000)
    path: str = ""

    async def run(self, context: ToolContext) -> Outcome:
        return Outcome(await search(context.environment.workspace, self.pattern, self.path))
