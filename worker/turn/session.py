"""The session of a ticket's lead, for one turn: its inbox, budget, checkout and snapshots, and how the turn ends."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import structlog

from adapters.disk import wait_for_room
from adapters.llm import meter
from adapters.llm.messages import Completion, ToolCall
from adapters.mcp.messages import MAX_FILE_BYTES
from adapters.text import counted
from rules.scope import Scope
from tickets.db.ledger import Ledger
from tickets.memory import extractions
from tickets.models.states import Parked
from tickets.models.tables import Ticket
from tickets.queue.leases import Lease
from tickets.runs import inbox
from tickets.runs.goals import Goal
from tickets.runs.snapshots import Edits, NewSnapshot
from worker import files
from worker.agent import prompt
from worker.agent.loop import AgentFactory, AgentSession, Step
from worker.agent.reminders import Reminders
from worker.context.history import History
from worker.dependencies import WorkerDeps
from worker.environment import Environment
from worker.goal.monitor import GoalMonitor, Stuck
from worker.journal.base import CapReached, StepState
from worker.journal.lead import LeadJournal
from worker.memory import recall
from worker.tools.base import ToolContext
from worker.tools.outcome import Outcome
from worker.tools.people.stay_silent import StaySilent
from worker.tools.registry import Toolbox
from worker.turn.snapshots import Snapshots
from worker.turn.subagents import Subagents
from worker.workspace import mounts, pending_notes
from worker.workspace.checkout import Workspace

log = structlog.get_logger()


class TurnSession(AgentSession):
    journal: LeadJournal

    def __init__(
        self, deps: WorkerDeps, journal: LeadJournal, history: History, environment: Environment, agents: AgentFactory
    ) -> None:
        super().__init__(deps, journal, deps.models.work, history)
        self._write = deps.ledger.write
        self._environment = environment
        self._agents = agents
        self._monitor = GoalMonitor(self, journal)
        self._reminders = Reminders(environment)
        self._snapshots = Snapshots(deps, journal, environment)
        self._exits = AsyncExitStack()
        self._toolboxes: dict[int, Toolbox] = {}  # by mandate
        self._subagents = Subagents(journal.clock, agents, lambda lead: self._toolboxes[lead.mandate.id])
        self._exits.push_async_callback(environment.trials.remove)
        self._exits.push_async_callback(self._subagents.stop)
        self._recalled_for: tuple[int, str] | None = None  # a mandate and an environment

    async def run(self, ticket: Ticket) -> None:
        """Until the agent replies, has to wait for someone, or reaches a cap."""
        await self._snapshots.open(ticket, self.history)
        async with self._exits:
            try:
                await self._drive(self._agents(self))
            except Stuck as stuck:
                await self._write(self.journal.end_parked, Parked.STUCK, str(stuck), await self._last_snapshot())
            except (Exception, asyncio.CancelledError):
                await self._snapshots.save_on_exit()
                raise

    def instructions(self, step: Step) -> str:
        return prompt.for_lead(step.context, self.window)

    async def _may_step(self, state: StepState) -> bool:
        environment, workspace = self._environment, self._environment.workspace
        await wait_for_room(self.deps.data_dir)
        news = await environment.follow(state.ticket.checkout, writable=state.may_edit)
        if news := pending_notes.keep(workspace, news or await self._review_mounts(state)):
            await self._write(self.journal.save_note, news)
            pending_notes.clear(workspace)
        elif state.cap:
            taken = await self._last_snapshot()
            detail = await _what_is_left(state, workspace, taken.edits)
            await self._write(self.journal.end_parked, Parked.BUDGET, detail, taken)
            self._has_ended = True
        elif state.hold:
            await self._write(self.journal.end_on_hold, state.hold, await self._last_snapshot())
            self._has_ended = True
        # A ticket that may only answer often runs no command, and should not wait for dependencies.
        elif state.mandate.scope is not Scope.ANSWER and (news := await environment.prepare()):
            await self._write(self.journal.save_note, news)
        elif reminder := await self._reminder(state):
            await self._write(self.journal.save_note, reminder, False)
        else:
            return True
        return False

    async def _reminder(self, state: StepState) -> str | None:
        if state.open_calls:  # no note can be read before their results
            return None
        checkout = state.ticket.checkout
        opens_pull = state.may_edit and checkout is not None and not checkout.theirs
        return await self._reminders.due(self.history, self.window, opens_pull=opens_pull)

    @asynccontextmanager
    async def _guard(self, state: StepState) -> AsyncIterator[None]:
        """A step that runs out of time or budget is closed in the ledger, and the next one finds the cap."""
        try:
            async with meter.time_limit(state.seconds_left) as limit:
                with suppress(CapReached):
                    yield
                    return
        except TimeoutError:
            if not limit.expired():
                raise
        await self._write(self.journal.save_time)
        self.history, self.goal = await self._write(self.journal.open_run), Goal({})

    async def _prepare(self, state: StepState) -> Step:
        if state.has_files:
            lease, scratch = self.journal.clock.lease, self._environment.workspace.scratch
            await _unpack_attachments(self.deps.ledger, lease, scratch, self._snapshots.save_now)
        await self._snapshots.save_if_due()
        mandate = state.mandate
        context = ToolContext(
            deps=self.deps,
            environment=self._environment,
            ticket=state.ticket,
            mandate=mandate,
            run_id=state.run.id,
            room=self.window.room_for_result(self.deps.config.worker.output_bytes),
            exits=self._exits,
            delegate=self._subagents.run,
            before_checks=self._before_checks,
        )
        if mandate.id not in self._toolboxes:
            self._toolboxes[mandate.id] = await Toolbox.of(context)
        return Step(state, self._toolboxes[mandate.id], context)

    async def _intervene(self, state: StepState) -> bool:
        return await self._recall_facts(state) or await self._monitor.has_warned(state)

    async def _use_tool(self, call: ToolCall, step: Step) -> Outcome:
        self._snapshots.expect(call)
        return await super()._use_tool(call, step)

    async def _save_result(self, calls: Sequence[ToolCall], outcome: Outcome) -> None:
        if calls[0].name == StaySilent.name and (question := await self._ask_about_paused()):
            outcome = Outcome(question)
        if outcome.ends_turn:
            await self._write(self.journal.end_with_result, calls, outcome, await self._last_snapshot())
            self._has_ended = True
        else:
            begin = None if calls[1:] else partial(self.journal.read_state, history=self.history, goal=self.goal)
            self._begun = await self._write(self.journal.save_result, calls[0], outcome, begin)

    async def _send_back(self, completion: Completion, fault: str, state: StepState) -> None:
        async with meter.if_lost(completion.usage, asyncio.CancelledError):
            await super()._send_back(completion, fault, state)
        self._monitor.count_unusable(state)

    async def _finish(self, completion: Completion, state: StepState) -> None:
        async with meter.if_lost(completion.usage, asyncio.CancelledError):
            if not (question := await self._ask_about_paused()):
                if not await self._monitor.lets_pass(completion, state):
                    return
                taken = await self._last_snapshot()
        if question:
            await self._write(self.journal.save_answer, completion, question, self.deps.timing)
        else:
            await self._write(self.journal.end_with_reply, completion, taken, self.deps.timing)
            self._has_ended = True

    async def _ask_about_paused(self) -> str | None:
        return await self.deps.ledger.read(self.journal.question_about_paused, self.history)

    async def _last_snapshot(self) -> NewSnapshot:
        await self._subagents.put_away(self._environment)
        return await self._snapshots.take()

    async def _recall_facts(self, state: StepState) -> bool:
        """Facts join the transcript once for each mandate, so the prompt only grows. Returns whether any did."""
        settings, mandate, facts = self.deps.config.memory, state.mandate, []
        if not settings.enabled:
            return False
        now = mandate.id, (here := await self._environment.setup.environment(self._environment.egress))
        if self._recalled_for == now:
            return False
        stored = await self.deps.ledger.read(extractions.find, state.ticket.id)
        if stored is None or stored.recalled_for != mandate.id:
            facts = await recall.for_mandate(self.deps, state.ticket, here, state.goal, self.history, self.window)
        if stored is None or (stored.recalled_for, stored.environment) != now:
            await self._write(self.journal.save_recall, *now, facts, recall.as_note(facts), settings.learn)
        self._recalled_for = now
        return bool(facts)

    async def _before_checks(self, what: str) -> None:
        await self._snapshots.save_now()  # so that another host can take the call over
        await self._write(self.journal.save_checks_start, what)

    async def _review_mounts(self, state: StepState) -> str | None:
        if state.is_exposed:
            raise Stuck("It has read a private repository, and this one has since been made public. Open a new issue.")
        rule = self.deps.policy.rule(state.mandate.rule)
        return await mounts.review(self.deps.ledger, self._environment.workspace, state.ticket, rule)


async def _what_is_left(state: StepState, workspace: Workspace, edits: Edits | None) -> str:
    """For the people of a ticket that has reached a cap."""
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
    subagents = " Its sub-agents were stopped partway." if state.open_calls else ""
    return f"It reached its limit of {state.cap}. {left}{subagents}"


async def _unpack_attachments(
    ledger: Ledger, lease: Lease[Ticket], scratch: Path, save: Callable[[], Awaitable[None]]
) -> None:
    """Moves the inbox's files into $SCRATCH. `save` takes a snapshot, so that they are not on this disk alone."""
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
