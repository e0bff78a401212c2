"""A turn: steps until the worker replies, has to wait for someone, or reaches a cap."""

import asyncio

from adapters.crash_points import crash_point
from adapters.git import GitError
from adapters.llm.messages import Message, Model, ToolCall
from adapters.text import counted
from rules.scope import Scope
from tickets import snapshots
from tickets.ledger import Ledger, Refusal
from tickets.schema import Ticket
from tickets.settings import Timing
from tickets.states import Parked
from worker import prompt, tools
from worker.files import FileRefused
from worker.journal import Journal, Standing
from worker.sandbox.base import SandboxError
from worker.settings import WorkerSettings
from worker.tools.base import Context, Outcome
from worker.workbench import Workbench

MAX_UNUSABLE_REPLIES = 3

_EMPTY = "Your reply was empty. Call a tool, write your reply, or call stay_silent."
_CUT_OFF = "Your reply hit the length limit and was not posted. Write a shorter one."


class Turn:
    def __init__(
        self,
        name: str,
        ledger: Ledger,
        journal: Journal,
        bench: Workbench,
        model: Model,
        settings: WorkerSettings,
        timing: Timing,
    ) -> None:
        self._name = name
        self._ledger = ledger
        self._journal = journal
        self._bench = bench
        self._model = model
        self._settings = settings
        self._timing = timing
        self._history: list[Message] = []
        self._unusable_replies = 0

    async def run(self) -> None:
        ticket, self._history = await self._ledger.write(self._journal.begin_turn)
        if not self._bench.workspace.exists:
            await self._create_workspace(ticket)
        ended = False
        while not ended:
            standing = await self._ledger.write(self._journal.begin_step, len(self._history))
            self._history += standing.new_messages
            if news := await self._bench.follow(standing.ticket.checkout, writable=standing.may_edit):
                await self._ledger.write(self._journal.save_note, news)
            elif standing.cap:
                return await self._park_at_cap(standing)
            else:
                ended = await self._step_in_time(standing)
        return None

    async def _step_in_time(self, standing: Standing) -> bool:
        try:
            async with asyncio.timeout(standing.seconds_left) as limit:
                return await self._step(standing)
        except TimeoutError:
            if not limit.expired():
                raise
        await self._ledger.write(self._journal.save_time)
        _, self._history = await self._ledger.write(self._journal.begin_turn)
        return False

    async def _step(self, standing: Standing) -> bool:
        """One model call and the tools that it asks for. Returns whether the turn has ended."""
        mandate = standing.mandate
        instructions = prompt.instructions(self._name, standing.ticket, mandate, self._bench.instructions)
        completion = await self._model.complete(instructions, self._history, tools.offered(mandate))
        reply = completion.reply
        if reply.calls:
            self._unusable_replies = 0
            await self._ledger.write(self._journal.save_reply, completion)
            context = Context(self._bench, mandate, self._settings, self._timing)
            for position in range(len(reply.calls)):
                if await self._use_tool(list(reply.calls[position:]), context):
                    return True
            return False
        if reply.text and not reply.cut_off:
            edits = await self._bench.snapshot()
            await self._ledger.write(self._journal.end_with_reply, completion, edits, self._timing)
            return True
        await self._ledger.write(self._journal.save_reply, completion, _CUT_OFF if reply.text else _EMPTY)
        self._unusable_replies += 1
        if self._unusable_replies < MAX_UNUSABLE_REPLIES:
            return False
        detail = f"The model gave {MAX_UNUSABLE_REPLIES} empty or cut-off replies in a row."
        await self._ledger.write(self._journal.end_parked, Parked.STUCK, detail, await self._bench.snapshot())
        return True

    async def _use_tool(self, calls: list[ToolCall], context: Context) -> bool:
        """Runs the first of `calls`, and returns whether it ended the turn."""
        call = calls[0]
        try:
            outcome = await tools.parse(call, context.mandate).run(context)
            crash_point(f"{call.name}.after_run")
            if outcome.ends_turn:
                await self._ledger.write(self._journal.end_with_result, calls, outcome, await self._bench.snapshot())
                return True
        except (Refusal, FileRefused, SandboxError, GitError) as error:
            outcome = Outcome(str(error), failed=True)
        await self._ledger.write(self._journal.save_result, call, outcome)
        return False

    async def _create_workspace(self, ticket: Ticket) -> None:
        edits = await self._ledger.read(snapshots.load, ticket.id)
        if self._history and ticket.checkout:
            kept = "the snapshot from the end of your last turn" if edits else "the repository"
            news = f"Your workspace was lost and is restored from {kept}. Later edits and $SCRATCH are gone."
            await self._ledger.write(self._journal.save_note, news)
        await self._bench.workspace.create(ticket.checkout, edits)

    async def _park_at_cap(self, standing: Standing) -> None:
        edits = await self._bench.snapshot()
        paths = await self._bench.workspace.edited_paths(edits) if edits else []
        if paths:
            names = ", ".join(f"`{path}`" for path in paths[:5]) + (", …" if len(paths) > 5 else "")
            left = f"Edits to {counted(len(paths), 'file')} ({names}) are kept, but are not pushed."
        elif standing.mandate.scope is Scope.ANSWER:
            left = "It has not answered yet."
        else:
            left = "It has not yet answered or proposed " + ("a change." if standing.may_edit else "a plan.")
        detail = f"It reached its limit of {standing.cap}. {left}"
        await self._ledger.write(self._journal.end_parked, Parked.BUDGET, detail, edits)
