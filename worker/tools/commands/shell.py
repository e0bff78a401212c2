import shlex

from pydantic import Field

from worker.tools.base import Tool, ToolContext
from worker.tools.commands import base
from worker.tools.outcome import Outcome
from worker.workspace.checkout import Workspace


class Shell(Tool):
    """Run a command in the checkout. Nothing outlives it."""

    name = "shell"
    command: str = Field(min_length=1)
    workdir: str = ""
    timeout: float = Field(0, description="seconds")

    async def run(self, context: ToolContext) -> Outcome:
        command = _change_to(self.workdir, context.environment.workspace) + self.command
        base.check(command)
        longest = context.deps.config.worker.command_seconds
        result = await context.environment.run(command, self.timeout if 0 < self.timeout < longest else longest)
        return base.report(result.whole, result.ending, context.environment.egress, failed=result.ended_by is not None)


def _change_to(folder: str, workspace: Workspace) -> str:
    """What goes before the command, on its first line, so that the shell's line numbers hold."""
    if not folder:
        return ""
    root, rest = workspace.locate(f"{folder}/")
    variable = {workspace.scratch: '"$SCRATCH"/', workspace.repos: '"$REPOS"/'}.get(root, "")
    return f"cd -- {variable}{shlex.quote(rest)} || exit; "
