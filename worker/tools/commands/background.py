from typing import Annotated

from tickets.db.ledger import Refusal
from worker.sandbox.background import ending_of
from worker.tools.base import UNLISTED, Tool, ToolContext
from worker.tools.commands import base, read_only
from worker.tools.commands.shell import change_to
from worker.tools.outcome import Outcome


class Background(Tool):
    """Run `command` until your turn ends or `on` copies your files; shell reaches it on localhost. With `id`,
    read its new output or `stop` it. Waits up to `wait` seconds."""

    name = "background"
    command: str = ""
    id: int = 0
    stop: bool = False
    wait: float = 2
    workdir: Annotated[str, UNLISTED] = ""

    async def run(self, context: ToolContext) -> Outcome:
        environment = context.environment
        if bool(self.command) == bool(self.id) or (self.command and self.stop):
            raise Refusal("Give either a command to start, or the id of one to read or stop.")
        command = change_to(self.workdir, environment.workspace) + self.command
        base.check(command)
        number = self.id or await environment.start(command)
        running = environment.backgrounds.get(number)
        is_stopped = self.stop and running.is_running
        if is_stopped:
            await running.stop()
        elif self.wait > 0:
            await running.wait(min(self.wait, context.deps.config.worker.command_seconds))
        if running.is_running:
            state, failed = f"running for {running.age:.0f} seconds", False
        else:
            environment.backgrounds.mark_seen(number)
            state = "stopped" if is_stopped else ending_of(running)
            failed = not is_stopped and (running.result is None or running.result.ended_by is not None)
        output = running.take_output()
        remarks = read_only.remarks(self.command, output, context)
        return base.report(output, f"id {number}: {state}", environment.egress, failed=failed, remarks=remarks)
