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
from worker.dependencies import WorkerDeps
from worker.environment import Environment
from worker.goal.monitor import GoalMonitor, Stuck
from worker.journal.base import CapReached, StepState
from worker.journal.lead import LeadJournal
from worker.memory.recall import Recollection
from worker.tools.base import ToolContext
from worker.tools.outcome import Outcome
from worker.tools.registry import Toolbox
from worker.turn.snapshots import Snapshots
from worker.turn.subagents import Crew
from worker.workspace import mounts, pending_notes
from worker.workspace.checkout import Workspace

log = structlog.get_logger()


class Turn:
    def __init__(self, deps: WorkerDeps, journal: LeadJournal, environment: Environment, talk: Conversation) -> None:
        self._deps = deps
        self._write = deps.ledger.write
        self._journal = journal
        self._environment = environment
        self._talk = talk
        self._watch = GoalMonitor(deps, journal, talk)
        self._recollection = Recollection(deps, journal, talk)
        self._snapshots = Snapshots(deps, journal, environment)
        self._exits = AsyncExitStack()
        self._toolboxes: dict[int, Toolbox] = {}  # by mandate
        self._begun: StepState | None = None  # the next step, if the commit of a result has begun it

    async def run(self, ticket: Ticket) -> None:
        await self._snapshots.open(ticket, self._talk.history)
        async with self._exits:
            try:
                while not await self._advance(await self._begin_step()):
                    pass
            except Stuck as stuck:
                await self._write(self._journal.end_parked, Parked.STUCK, str(stuck), await self._snapshots.take())
            except (Exception, asyncio.CancelledError):
                await self._snapshots.save_on_exit()
                raise

    async def _begin_step(self) -> StepState:
        begun, self._begun = self._begun, None
        return self._talk.catch_up(begun) if begun else await self._talk.begin_step()

    async def _advance(self, state: StepState) -> bool:
        """Does the next thing that is due, and returns whether the turn has ended."""
        await wait_for_room(self._deps.data_dir)
        news = await self._environment.follow(state.ticket.checkout, writable=state.may_edit)
        if news := pending_notes.keep(self._environment.workspace, news or await self._review_mounts(state)):
            await self._write(self._journal.save_note, news)
            pending_notes.clear(self._environment.workspace)
            return False
        if state.cap:
            taken = await self._snapshots.take()
            detail = await at_cap(state, self._environment.workspace, taken.edits)
            await self._write(self._journal.end_parked, Parked.BUDGET, detail, taken)
            return True
        if state.hold:
            await self._write(self._journal.end_on_hold, state.hold, await self._snapshots.take())
            return True
        # A ticket that may only answer often runs no command, and should not wait for dependencies.
        if state.mandate.scope is not Scope.ANSWER and (news := await self._environment.prepare()):
            await self._write(self._journal.save_note, news)
            return False
        try:
            async with meter.time_limit(state.seconds_left) as limit:
                with suppress(CapReached):
                    return await self._step(state)
        except TimeoutError:
            if not limit.expired():
                raise
        await self._write(self._journal.save_time)
        self._talk.history, self._talk.goal = await self._write(self._journal.open_run), Goal({})
        return False

    async def _step(self, state: StepState) -> bool:
        """One model call and the tools that it asks for."""
        lease, scratch = self._journal.clock.lease, self._environment.workspace.scratch
        if state.has_files:
            await unpack(self._deps.ledger, lease, scratch, self._snapshots.save_now)
        await self._snapshots.save_if_due()
        context, toolbox = await self._equip(state)
        if state.open_calls:
            return await self._use_tools(state.open_calls, toolbox, context)
        if await self._recollection.has_added_facts(state) or await self._watch.has_warned(state):
            return False
        instructions = prompt.for_lead(context, self._talk.window)
        completion = await self._talk.complete(instructions, toolbox.specs)
        async with meter.if_lost(completion.usage, LeaseLost):
            if not completion.reply.calls:
                return await self._reply(completion, state)
            await self._write(self._journal.save_reply, completion)
        return await self._use_tools(list(completion.reply.calls), toolbox, context)

    async def _reply(self, completion: Completion, state: StepState) -> bool:
        async with meter.if_lost(completion.usage, asyncio.CancelledError):
            if not await self._watch.lets_pass(completion, state):
                return False
            taken = await self._snapshots.take()
        await self._write(self._journal.end_with_reply, completion, taken, self._deps.timing)
        return True

    async def _use_tools(self, calls: list[ToolCall], toolbox: Toolbox, context: ToolContext) -> bool:
        for position, call in enumerate(calls):
            self._snapshots.expect(call)
            outcome = await toolbox.use(call, context)
            try:
                if outcome.ends_turn:
                    taken = await self._snapshots.take()
                    await self._write(self._journal.end_with_result, calls[position:], outcome, taken)
                    return True
                await self._save_result(call, outcome, is_last=call is calls[-1])
            except Refusal as refusal:
                await self._save_result(call, Outcome(str(refusal), failed=True), is_last=call is calls[-1])
        return False

    async def _save_result(self, call: ToolCall, outcome: Outcome, *, is_last: bool) -> None:
        begin = partial(self._journal.read_state, history=self._talk.history, goal=self._talk.goal)
        self._begun = await self._write(self._journal.save_result, call, outcome, begin if is_last else None)

    async def _equip(self, state: StepState) -> tuple[ToolContext, Toolbox]:
        deps, mandate = self._deps, state.mandate
        room = self._talk.window.room_for_result(deps.config.worker.output_bytes)
        crew = Crew(self._journal.clock, lambda: self._toolboxes[mandate.id])
        context = ToolContext(
            deps,
            self._environment,
            state.ticket,
            mandate,
            state.run.id,
            room,
            self._exits,
            crew.work,
            self._before_checks,
        )
        if mandate.id not in self._toolboxes:
            self._toolboxes[mandate.id] = await Toolbox.of(context)
        return context, self._toolboxes[mandate.id]

    async def _before_checks(self, what: str) -> None:
        await self._snapshots.save_now()  # so that another host can take the call over
        await self._write(self._journal.save_checks_start, what)

    async def _review_mounts(self, state: StepState) -> str | None:
        ledger, ticket = self._deps.ledger, state.ticket
        if state.is_exposed:
            raise Stuck("It has read a private repository, and this one has since been made public. Open a new issue.")
        return await mounts.review(
            ledger, self._environment.workspace, ticket, self._deps.policy.rule(state.mandate.rule)
        )


async def at_cap(state: StepState, workspace: Workspace, edits: Edits | None) -> str:
    paths = await workspace.edits.paths(edits) + list(edits.too_large) if edits else []
    if paths:
        names = ", ".join(f"`{path}`" for path in paths[:5]) + (", …" if len(paths) > 5 else "")
        left = f"Edits to {counted(len(paths), 'file')} ({names}) are kept, but are not pushed."
    elif state.ticket.pull:
        left = f"#{state.ticket.pull} is left as it is."
    elif state.mandate.scope is Scope.ANSWER:
        left = "It has not answered yet."
    else:
        left = "It has not yet answered or proposed " + ("a change." if state.may_edit else "a plan.")
    crew = " Its sub-agents were stopped partway." if state.open_calls else ""
    return f"It reached its limit of {state.cap}. {left}{crew}"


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
