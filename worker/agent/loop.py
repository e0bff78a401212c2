"""The one loop, for a ticket's lead and for its sub-agents.

An agent decides what to do next. Its session holds all authority: nothing that the agent does counts until the
session has committed it, under the turn's lease.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from adapters.llm import meter
from adapters.llm.messages import Completion, Model, ToolCall
from tickets.db.ledger import Refusal
from tickets.queue.leases import LeaseLost
from tickets.runs.goals import Goal
from worker.agent import prompt
from worker.context.history import History
from worker.context.window import Window
from worker.dependencies import WorkerDeps
from worker.journal.base import CapReached, Journal, StepState
from worker.tools.base import ToolContext
from worker.tools.outcome import Outcome
from worker.tools.registry import Toolbox


@dataclass(frozen=True)
class Step:
    """What an agent has to work with for one step."""

    state: StepState
    toolbox: Toolbox
    context: ToolContext  # with the checkout and the sandbox


class Agent(Protocol):
    async def step(self, step: Step) -> None:
        """Advances the run through its session. It is called until the run ends, and can be cancelled at any point.

        Raises ModelFailure, or CapReached if the budget ran out partway.
        """
        ...


# Makes the agent for one run, for the length of one turn.
AgentFactory = Callable[["AgentSession"], Agent]


class AgentSession(ABC):
    """One run within a turn. Its public methods are for its agent."""

    def __init__(self, deps: WorkerDeps, journal: Journal, model: Model, history: History) -> None:
        self.deps = deps
        self.journal = journal
        self.model = model
        self.history = history  # with the messages that have arrived since the last step
        self.goal = Goal({})
        self._has_ended = False
        self._begun: StepState | None = None  # the next step, if the commit of a result has begun it

    async def _drive(self, agent: Agent) -> None:
        while not self._has_ended:
            state = await self._begin_step()
            if not await self._may_step(state):
                continue
            async with self._guard(state):
                step = await self._prepare(state)
                if state.open_calls:
                    await self.use_tools(state.open_calls, step)
                elif not await self._intervene(state):
                    await agent.step(step)

    async def _begin_step(self) -> StepState:
        state, self._begun = self._begun, None
        state = state or await self.deps.ledger.write(self.journal.begin_step, self.history, self.goal)
        self.history.recent += state.new_messages
        self.goal = state.goal
        return state

    @abstractmethod
    async def _may_step(self, state: StepState) -> bool:
        """False if the run has just been ended, or has a new note to read first."""

    @abstractmethod
    def _guard(self, state: StepState) -> AbstractAsyncContextManager[None]:
        """Deals with a step that is cut short."""

    @abstractmethod
    async def _prepare(self, state: StepState) -> Step: ...

    async def _intervene(self, state: StepState) -> bool:
        """True if it has added to the transcript, which the agent must see before it goes on."""
        return False

    @property
    def window(self) -> Window:
        return Window(min(self.model.window, self.history.window or self.model.window))

    @abstractmethod
    def instructions(self, step: Step) -> str:
        """The system prompt."""

    async def submit(self, completion: Completion, step: Step) -> None:
        """Commits a model's reply and runs its calls. A reply with none ends the run, unless it is sent back."""
        reply = step.toolbox.understood(completion.reply)
        completion = replace(completion, reply=reply)
        async with meter.if_lost(completion.usage, LeaseLost):
            if reply.calls:
                await self.deps.ledger.write(self.journal.save_reply, completion)
            elif fault := prompt.fault_of(reply):
                await self._send_back(completion, fault, step.state)
            else:
                await self._finish(completion, step.state)
        await self.use_tools(reply.calls, step)

    async def use_tools(self, calls: Sequence[ToolCall], step: Step) -> None:
        """For calls that the transcript holds already."""
        for position, call in enumerate(calls):
            outcome = await self._use_tool(call, step)
            try:
                await self._save_result(calls[position:], outcome)
            except Refusal as refusal:
                await self._save_result(calls[position:], Outcome(str(refusal), failed=True))
            if self._has_ended:
                return

    async def may_spend(self) -> bool:
        return await self.deps.ledger.read(self.journal.may_spend)

    async def require_budget(self) -> None:
        """Call between two model calls of one step, so that only a call in flight can pass a cap."""
        if not await self.may_spend():
            raise CapReached

    async def _use_tool(self, call: ToolCall, step: Step) -> Outcome:
        return await step.toolbox.use(call, step.context)

    async def _save_result(self, calls: Sequence[ToolCall], outcome: Outcome) -> None:
        """`calls` are the one that has run, and any after it."""
        await self.deps.ledger.write(self.journal.save_result, calls[0], outcome)

    async def _send_back(self, completion: Completion, fault: str, state: StepState) -> None:
        await self.deps.ledger.write(self.journal.save_reply, completion, fault)

    @abstractmethod
    async def _finish(self, completion: Completion, state: StepState) -> None: ...
