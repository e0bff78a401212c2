"""One run's requests to its model."""

from adapters.llm.messages import AppendOnlyMessages, Completion, Input, Message, Model, Overflow, ToolSpec
from tickets.runs.goals import Goal
from worker.context.history import History
from worker.context.summaries import summarise
from worker.context.window import BYTES_PER_TOKEN, Window, size
from worker.dependencies import WorkerDeps
from worker.journal.base import CapReached, Journal, StepState

_MAX_OVERFLOWS = 4
"""Tickets: the times in one step that a prompt is shortened after the provider refuses its length."""
_SMALLEST_WINDOW = 4_000


class Prompt:
    def __init__(self, room: Window, history: History, goal: Goal) -> None:
        self.messages = AppendOnlyMessages()
        self.bytes = 0
        self._room = room
        self._history = history
        self._goal = goal
        self._summarised = history.summarised
        self._fitted = 0
        if history.summaries:
            self._add([Input(text=room.opening(history, goal))])

    def suits(self, room: Window, history: History, goal: Goal) -> bool:
        """Whether a new one would start as this one does."""
        is_same_run = history is self._history and history.summarised == self._summarised
        return is_same_run and room == self._room and (goal == self._goal or not history.summaries)

    def extend(self) -> None:
        """Call only when every tool call has its result, since results are fitted together."""
        self._add(self._room.fitted(self._history, self._fitted))
        self._fitted = len(self._history.recent)

    def _add(self, messages: list[Message]) -> None:
        self.messages.extend(messages)
        self.bytes += sum(map(size, messages))


class Conversation:
    def __init__(self, deps: WorkerDeps, journal: Journal, model: Model, history: History) -> None:
        self.history = history
        self.goal = Goal({})
        self._deps = deps
        self._journal = journal
        self._model = model
        self._tokens_per_byte = 1 / BYTES_PER_TOKEN
        self._draft: Prompt | None = None

    @property
    def window(self) -> Window:
        return Window(min(self._model.window, self.history.window or self._model.window))

    async def begin_step(self) -> StepState:
        return self.catch_up(await self._deps.ledger.write(self._journal.begin_step, self.history, self.goal))

    def catch_up(self, state: StepState) -> StepState:
        self.history.recent += state.new_messages
        self.goal = state.goal
        return state

    async def complete(self, instructions: str, tools: list[ToolSpec]) -> Completion:
        fixed = len(instructions.encode()) + sum(tool.size for tool in tools)
        overflows = 0
        while True:
            room = Window(max(self.window.tokens - fixed // BYTES_PER_TOKEN, _SMALLEST_WINDOW // 2))
            prompt = self._prompt(room)
            if self._tokens(prompt.bytes) > room.full_at and await self._compact(room):
                await self.require_budget()
                prompt = self._prompt(room)
            length = fixed + prompt.bytes
            try:
                completion = await self._model.complete(instructions, prompt.messages, tools)
            except Overflow:
                overflows += 1
                if overflows > _MAX_OVERFLOWS or self.window.tokens <= _SMALLEST_WINDOW:
                    raise
                await self._narrow(self._tokens(length))
            else:
                self._tokens_per_byte = max(1 / BYTES_PER_TOKEN, completion.usage.input_tokens / length)
                return completion

    async def may_spend(self) -> bool:
        return await self._deps.ledger.read(self._journal.may_spend)

    async def require_budget(self) -> None:
        """Call between two model calls of one step, so that only a call in flight can pass a cap."""
        if not await self.may_spend():
            raise CapReached

    def _prompt(self, room: Window) -> Prompt:
        if not (self._draft and self._draft.suits(room, self.history, self.goal)):
            self._draft = Prompt(room, self.history, self.goal)
        self._draft.extend()
        return self._draft

    def _tokens(self, length: int) -> int:
        return int(length * self._tokens_per_byte)

    async def _narrow(self, too_many: int) -> None:
        self.history.window = max(_SMALLEST_WINDOW, min(too_many, self.window.tokens) * 4 // 5)
        await self._deps.ledger.write(self._journal.save_window, self.history.window)

    async def _compact(self, room: Window) -> bool:
        """A whole block at a time, so that the provider's cache is lost once and not at every step."""
        history = self.history
        count = room.block(history)
        if not count:
            return False
        summary, used = await summarise(self._deps.models.summary, room, history, count, self.goal)
        history.summaries.append(await self._deps.ledger.write(self._journal.save_summary, summary, used))
        history.retire(count)
        return True
