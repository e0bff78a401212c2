"""The session of one sub-agent: its limit of steps, and how its task ends."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from adapters.llm.messages import Completion, ModelFailure, Reply
from adapters.text import counted, one_line
from tickets.models.states import TaskEnd
from worker.agent import prompt
from worker.agent.loop import AgentFactory, AgentSession, Step
from worker.context.history import History, as_text
from worker.goal import repetition
from worker.journal.base import CapReached, StepState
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
        self._toolbox = toolbox
        self._context = context
        self._max_steps = max_steps

    async def run(self, agents: AgentFactory) -> Ending:
        """Raises CapReached, and a ModelFailure that may be an outage."""
        await self._drive(agents(self))
        return self._ending

    def instructions(self, step: Step) -> str:
        return prompt.for_task(step.context, self.window, self._max_steps)

    async def _may_step(self, state: StepState) -> bool:
        if state.cap or state.hold:
            raise CapReached
        if why := self._why_stop(state.run.spent_steps):
            await self.deps.ledger.write(self.journal.return_step)
            self._end(Ending(TaskEnd.UNFINISHED, why))
        return not why

    @asynccontextmanager
    async def _guard(self, state: StepState) -> AsyncIterator[None]:
        try:
            yield
        except (CapReached, ModelFailure) as error:
            await self.deps.ledger.write(self.journal.return_step)
            if isinstance(error, CapReached) or error.may_be_outage:
                raise
            self._end(Ending(TaskEnd.FAILED, f"Its model cannot be used. {error}"))

    async def _prepare(self, state: StepState) -> Step:
        return Step(state, self._toolbox, self._context)

    async def _finish(self, completion: Completion, state: StepState) -> None:
        self._end(Ending(TaskEnd.DONE, completion.reply.text, completion))

    def _end(self, ending: Ending) -> None:
        self._ending, self._has_ended = ending, True

    def _why_stop(self, spent: int) -> str | None:
        recent = self.history.lately
        if repeated := repetition.repeated_tools(recent):
            return f"It kept repeating {', '.join(repeated)} with the same result."
        if spent < self._max_steps:
            return None
        replies = (each for each in reversed(recent) if isinstance(each, Reply))
        last = next((f" Its last: {one_line(as_text(each), 200)}" for each in replies), "")
        return f"It reached its limit of {counted(self._max_steps, 'step')}.{last}"
