"""With `on`, it runs in a throwaway checkout that has the dependencies: a `copy` of the worker's files, the `base`
commit, or `base+tests`, which adds the test files that the change touches. `timeout` cannot pass
`worker.command_seconds`."""

import shlex
from typing import Literal

from pydantic import Field

from worker.evidence.paths import is_test
from worker.tools.base import Tool, ToolContext
from worker.tools.commands import base, read_only
from worker.tools.outcome import Outcome
from worker.workspace.checkout import Workspace

_STOPPED = "Background command {number} has ended: copying your files stops them all. Start it again if you need it."


class Shell(Tool):
    """Run a command in the checkout. Nothing outlives it. `on` runs it in a throwaway, writable checkout: a copy of
    yours, the base (for git stash), or the base with your tests."""

    name = "shell"
    command: str = Field(min_length=1)
    workdir: str = ""
    timeout: float = Field(0, description="seconds; default: the most allowed")
    on: Literal["copy", "base", "base+tests"] | None = None

    async def run(self, context: ToolContext) -> Outcome:
        command = change_to(self.workdir, context.environment.workspace) + self.command
        base.check(command)
        longest = context.deps.config.worker.command_seconds
        seconds = self.timeout if 0 < self.timeout < longest else longest
        backgrounds, stopped = context.environment.backgrounds, []
        if self.on:
            running = backgrounds.running
            code = is_test if self.on == "base+tests" else self.on
            result, words = await context.environment.try_on(code, command, seconds)
            state = f"{result.ending}, on {words}"
            for number in sorted({*running} - {*backgrounds.running}):
                backgrounds.mark_seen(number)
                stopped.append(_STOPPED.format(number=number))
        else:
            result = await context.environment.run(command, seconds)
            state = result.ending
        failed = result.ended_by is not None
        remarks = [*read_only.remarks(self.command, result.whole, context, is_trial=bool(self.on)), *stopped]
        return base.report(result.whole, state, context.environment.egress, failed=failed, remarks=remarks)


def change_to(folder: str, workspace: Workspace) -> str:
    """What goes before the command, on its first line, so that the shell's line numbers hold."""
    if not folder:
        return ""
    root, rest = workspace.locate(f"{folder}/")
    variable = {workspace.scratch: '"$SCRATCH"/', workspace.repos: '"$REPOS"/'}.get(root, "")
    return f"cd -- {variable}{shlex.quote(rest)} || exit; "
