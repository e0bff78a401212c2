from pydantic import Field

from adapters.text import printable
from tickets.ledger import Refusal
from worker.outcome import Outcome
from worker.tools.base import Context, Tool

# Linux allows one argument 128 KiB.
MAX_COMMAND_BYTES = 100_000
_SNIFFED_CHARS = 2_000


class Shell(Tool):
    """Run a shell command in the checkout. Returns its output and exit code. Nothing outlives the command."""

    name = "shell"
    command: str = Field(min_length=1)

    async def run(self, context: Context) -> Outcome:
        if "\0" in self.command or len(self.command.encode()) > MAX_COMMAND_BYTES:
            raise Refusal(f"A command holds at most {MAX_COMMAND_BYTES:,} bytes, and no NUL.")
        result = await context.bench.run(self.command, context.kit.equipment.worker.command_seconds)
        ending = f"killed by {result.ended_by}" if result.ended_by else f"exit code {result.exit_code}"
        output = result.whole
        if len(output) > _SNIFFED_CHARS and "\0" in output[:_SNIFFED_CHARS]:
            output = f"{printable(output[:200])}\n[The rest is binary, and is left out. Send it to a file.]"
        return Outcome(f"{output.rstrip()}\n[{ending}]".lstrip("\n"), failed=result.ended_by is not None)
