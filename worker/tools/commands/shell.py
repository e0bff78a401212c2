from pydantic import Field

from worker.tools.base import Tool, ToolContext
from worker.tools.commands import base
from worker.tools.outcome import Outcome


class Shell(Tool):
    """Run a command in the checkout. Nothing outlives it."""

    name = "shell"
    command: str = Field(min_length=1)

    async def run(self, context: ToolContext) -> Outcome:
        base.check(self.command)
        result = await context.environment.run(self.command, context.deps.config.worker.command_seconds)
        return base.report(result.whole, result.ending, context.environment.egress, failed=result.ended_by is not None)
