from pydantic import Field

from worker import commands
from worker.outcome import Outcome
from worker.tools.base import Context, Tool


class Shell(Tool):
    """Run a command in the checkout. Nothing outlives it."""

    name = "shell"
    command: str = Field(min_length=1)

    async def run(self, context: Context) -> Outcome:
        commands.check(self.command)
        result = await context.bench.run(self.command, context.kit.equipment.worker.command_seconds)
        return commands.report(result.whole, result.ending, context.bench.egress, failed=result.ended_by is not None)
