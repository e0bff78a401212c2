"""The session of one sub-agent: when it may take a step, and how its task ends."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from adapters.llm.messages import Completion, ModelFailure
from tickets.models.states import TaskEnd
from worker.agent import prompt
from worker.agent.loop import AgentFactory, AgentSession, Step
from worker.agent.reminders import Reminders
from worker.context.history import History
from worker.goal import summing_up
from worker.journal.base import CapReached, StepState, note
from worker.journal.subagent import SubagentJournal
from worker.tools.base import ToolContext
from worker.tools.registry import Toolbox


@dataclass(frozen=True)
class Ending:
    end: TaskEnd
    text: str
    last: Completion | None = None  # not saved yet


class SubagentSession(AgentSession):
    journal: SubagentJournal
    _ending: Ending

    def __init__(
        self, journal: SubagentJournal, history: History, toolbox: Toolbox, context: ToolContext, max_steps: int
    ) -> None:
        super().__init__(context.deps, journal, context.deps.models.subagent, history)
        self.is_awaited = asyncio.Event()  # otherwise it finishes the step in flight, and begins no other
        self._toolbox = toolbox
        self._context = context
        self._max_steps = max_steps
        self._reminders = Reminders(context.environment)

    async def run(self, agents: AgentFactory) -> Ending:
        """Raises CapReached, and a ModelFailure that may be an outage."""
        try:
            async with self._context.exits:
                await self._drive(agents(self))
        finally:
            await self._context.environment.close()
        return self._ending

    def instructions(self, step: Step) -> str:
        return prompt.for_task(step.context, self.window, self._max_steps)

    async def submit(self, completion: Completion, step: Step) -> None:
        """The reply to a request to sum up is its last, whatever it holds."""
        if not (why := step.state.run.result):
            await super().submit(completion, step)
        elif completion.reply.calls or not completion.reply.text:
            self._end_with_last_steps(TaskEnd.UNFINISHED, f"{why} It did not sum up.", completion)
        else:
            self._end(Ending(TaskEnd.UNFINISHED, f"{why}\n{completion.reply.text}", completion))

    async def _begin_step(self) -> StepState:
        await self.is_awaited.wait()
        return await super()._begin_step()

    async def _may_step(self, state: StepState) -> bool:
        if state.cap or state.hold:
            raise CapReached
        return True

    @asynccontextmanager
    async def _guard(self, state: StepState) -> AsyncIterator[None]:
        try:
            yield
        except (CapReached, ModelFailure) as error:
            await self.deps.ledger.write(self.journal.return_step)
            why = state.run.result
            if isinstance(error, CapReached) or (error.may_be_outage and not why):
                raise
            if why:
                self._end_with_last_steps(TaskEnd.UNFINISHED, f"{why} Its model failed to sum up. {error}")
            else:
                self._end_with_last_steps(TaskEnd.FAILED, f"Its model cannot be used. {error}")

    async def _prepare(self, state: StepState) -> Step:
        while not state.run.result and (news := await self._reminders.due(self.history, self.window)):
            await self.deps.ledger.write(self.journal.save_task, "", news)
            self.history.recent.append(note(news))
        return Step(state, self._toolbox, self._context)

    async def _finish(self, completion: Completion, state: StepState) -> None:
        self._end(Ending(TaskEnd.DONE, completion.reply.text, completion))

    def _end_with_last_steps(self, end: TaskEnd, why: str, last: Completion | None = None) -> None:
        parts = why, last.reply.text if last else "", summing_up.last_steps(self.history.lately)
        self._end(Ending(end, "\n".join(filter(None, parts)), last))

    def _end(self, ending: Ending) -> None:
        self._ending, self._has_ended = ending, True
