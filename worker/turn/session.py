"""A turn: steps until the worker replies, has to wait for someone, or reaches a cap."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import structlog

from adapters.disk import wait_for_room
from adapters.llm import meter
from adapters.llm.messages import Completion, ToolCall
from adapters.mcp.values import MAX_FILE_BYTES
from adapters.text import counted
from rules.scope import Scope
from tickets.db.ledger import Ledger, Refusal
from tickets.models.states import Parked
from tickets.models.tables import Ticket
from tickets.queue.leases import Lease, LeaseLost
from tickets.runs import inbox
from tickets.runs.goals import Goal
from tickets.runs.snapshots import Edits
from worker import files
from worker.agent import prompt
from worker.agent.builtin import Conversation
from worker.dependencies import Kit
from worker.environment import Workbench
from worker.goal.monitor import Stuck, Watch
from worker.journal.base import CapReached, Standing
from worker.journal.lead import LeadJournal
from worker.memory.recall import Recollection
from worker.tools.base import Context
from worker.tools.outcome import Outcome
from worker.tools.registry import Toolbox
from worker.turn.snapshots import Safekeeping
from worker.turn.subagents import Crew
from worker.workspace import mounts, pending_notes
from worker.workspace.checkout import Workspace

log = structlog.get_logger()


class Turn:
    def __init__(self, kit: Kit, journal: LeadJournal, bench: Workbench, talk: Conversation) -> None:
        self._kit = kit
        self._write = kit.ledger.write
        self._journal = journal
        self._bench = bench
        self._talk = talk
        self._watch = Watch(kit, journal, talk)
        self._recollection = Recollection(kit, journal, talk)
        self._keeping = Safekeeping(kit, journal, bench)
        self._exits = AsyncExitStack()
        self._toolboxes: dict[int, Toolbox] = {}  # by mandate
        self._begun: Standing | None = None  # the next step, if the commit of a result has begun it

    async def run(self, ticket: Ticket) -> None:
        await self._keeping.open(ticket, self._talk.history)
        async with self._exits:
            try:
                while not await self._advance(await self._begin_step()):
                    pass
            except Stuck as stuck:
                await self._write(self._journal.end_parked, Parked.STUCK, str(stuck), await self._keeping.take())
            except (Exception, asyncio.CancelledError):
                await self._keeping.hand_over()
                raise

    async def _begin_step(self) -> Standing:
        begun, self._begun = self._begun, None
        return self._talk.catch_up(begun) if begun else await self._talk.begin_step()

    async def _advance(self, standing: Standing) -> bool:
        """Does the next thing that is due, and returns whether the turn has ended."""
        await wait_for_room(self._kit.data_dir)
        news = await self._bench.follow(standing.ticket.checkout, writable=standing.may_edit)
        if news := pending_notes.keep(self._bench.workspace, news or await self._review_mounts(standing)):
            await self._write(self._journal.save_note, news)
            pending_notes.clear(self._bench.workspace)
            return False
        if standing.cap:
            taken = await self._keeping.take()
            detail = await at_cap(standing, self._bench.workspace, taken.edits)
            await self._write(self._journal.end_parked, Parked.BUDGET, detail, taken)
            return True
        if standing.hold:
            await self._write(self._journal.end_on_hold, standing.hold, await self._keeping.take())
            return True
        # A ticket that may only answer often runs no command, and should not wait for dependencies.
        if standing.mandate.scope is not Scope.ANSWER and (news := await self._bench.prepare()):
            await self._write(self._journal.save_note, news)
            return False
        try:
            async with meter.time_limit(standing.seconds_left) as limit:
                with suppress(CapReached):
                    return await self._step(standing)
        except TimeoutError:
            if not limit.expired():
                raise
        await self._write(self._journal.save_time)
        self._talk.history, self._talk.goal = await self._write(self._journal.open_run), Goal({})
        return False

    async def _step(self, standing: Standing) -> bool:
        """One model call and the tools that it asks for."""
        lease, scratch = self._journal.shift.lease, self._bench.workspace.scratch
        if standing.has_files:
            await unpack(self._kit.ledger, lease, scratch, self._keeping.save_now)
        await self._keeping.save_if_due()
        context, toolbox = await self._equip(standing)
        if standing.open_calls:
            return await self._use_tools(standing.open_calls, toolbox, context)
        if await self._recollection.has_added_facts(standing) or await self._watch.has_warned(standing):
            return False
        instructions = prompt.for_lead(context, self._talk.window)
        completion = await self._talk.complete(instructions, toolbox.specs)
        async with meter.if_lost(completion.usage, LeaseLost):
            if not completion.reply.calls:
                return await self._reply(completion, standing)
            await self._write(self._journal.save_reply, completion)
        return await self._use_tools(list(completion.reply.calls), toolbox, context)

    async def _reply(self, completion: Completion, standing: Standing) -> bool:
        async with meter.if_lost(completion.usage, asyncio.CancelledError):
            if not await self._watch.lets_pass(completion, standing):
                return False
            taken = await self._keeping.take()
        await self._write(self._journal.end_with_reply, completion, taken, self._kit.timing)
        return True

    async def _use_tools(self, calls: list[ToolCall], toolbox: Toolbox, context: Context) -> bool:
        for position, call in enumerate(calls):
            self._keeping.expect(call)
            outcome = await toolbox.use(call, context)
            try:
                if outcome.ends_turn:
                    taken = await self._keeping.take()
                    await self._write(self._journal.end_with_result, calls[position:], outcome, taken)
                    return True
                await self._save_result(call, outcome, is_last=call is calls[-1])
            except Refusal as refusal:
                await self._save_result(call, Outcome(str(refusal), failed=True), is_last=call is calls[-1])
        return False

    async def _save_result(self, call: ToolCall, outcome: Outcome, *, is_last: bool) -> None:
        begin = partial(self._journal.take_stock, history=self._talk.history, goal=self._talk.goal)
        self._begun = await self._write(self._journal.save_result, call, outcome, begin if is_last else None)

    async def _equip(self, standing: Standing) -> tuple[Context, Toolbox]:
        kit, mandate = self._kit, standing.mandate
        room = self._talk.window.room_for_result(kit.equipment.worker.output_bytes)
        crew = Crew(self._journal.shift, lambda: self._toolboxes[mandate.id])
        context = Context(
            kit,
            self._bench,
            standing.ticket,
            mandate,
            standing.run.id,
            room,
            self._exits,
            crew.work,
            self._before_checks,
        )
        if mandate.id not in self._toolboxes:
            self._toolboxes[mandate.id] = await Toolbox.of(context)
        return context, self._toolboxes[mandate.id]

    async def _before_checks(self, what: str) -> None:
        await self._keeping.save_now()  # so that another host can take the call over
        await self._write(self._journal.save_checks_start, what)

    async def _review_mounts(self, standing: Standing) -> str | None:
        ledger, ticket = self._kit.ledger, standing.ticket
        if standing.is_exposed:
            raise Stuck("It has read a private repository, and this one has since been made public. Open a new issue.")
        return await mounts.review(ledger, self._bench.workspace, ticket, self._kit.policy.rule(standing.mandate.rule))


async def at_cap(standing: Standing, workspace: Workspace, edits: Edits | None) -> str:
    paths = await workspace.edits.paths(edits) + list(edits.too_large) if edits else []
    if paths:
        names = ", ".join(f"`{path}`" for path in paths[:5]) + (", …" if len(paths) > 5 else "")
        left = f"Edits to {counted(len(paths), 'file')} ({names}) are kept, but are not pushed."
    elif standing.ticket.pull:
        left = f"#{standing.ticket.pull} is left as it is."
    elif standing.mandate.scope is Scope.ANSWER:
        left = "It has not answered yet."
    else:
        left = "It has not yet answered or proposed " + ("a change." if standing.may_edit else "a plan.")
    crew = " Its sub-agents were stopped partway." if standing.open_calls else ""
    return f"It reached its limit of {standing.cap}. {left}{crew}"


async def unpack(ledger: Ledger, lease: Lease[Ticket], scratch: Path, save: Callable[[], Awaitable[None]]) -> None:
    """`save` takes a snapshot, so that this disk does not have the only copy."""
    arrived = await ledger.read(inbox.waiting_files, lease.id)
    for file in arrived:
        try:
            await asyncio.to_thread(files.write, scratch, file.path, file.content, limit=MAX_FILE_BYTES)
        except files.FileRefused as error:
            log.warning("file.not_unpacked", ticket=f"T-{lease.id}", error=error)
            return  # it stays in the ledger, and the next step tries again
    if arrived:
        await save()
        await ledger.write(inbox.remove_files, lease, arrived)
