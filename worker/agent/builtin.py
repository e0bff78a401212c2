"""The built-in agent: one request to the model for each step, fitted to its context window."""

from adapters.llm.messages import AppendOnlyMessages, Completion, Input, Message, Overflow, ToolSpec
from tickets.db.ledger import Ledger
from tickets.runs import images
from tickets.runs.goals import Goal
from worker.agent.loop import AgentSession, Step
from worker.context.history import History
from worker.context.images import ShownImages, images_of, with_pixels
from worker.context.summaries import summarise
from worker.context.window import BYTES_PER_TOKEN, Window, size

_MAX_OVERFLOWS = 4
"""Tickets: the times in one step that a prompt is shortened after the provider refuses its length."""
_SMALLEST_WINDOW = 4_000


class Prompt:
    """Kept from one step to the next, so that a step pays only for the messages that it adds."""

    def __init__(self, room: Window, history: History, goal: Goal) -> None:
        self.messages = AppendOnlyMessages()
        self.bytes = 0  # of its text
        self.images = ShownImages(room.tokens, history.images_from)
        self._loaded = 0  # the messages whose images have their pixels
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
        has_same_room = room == self._room and history.images_from == self.images.first_step
        return is_same_run and has_same_room and (goal == self._goal or not history.summaries)

    def extend(self) -> None:
        """Call only when every tool call has its result, since results are fitted together."""
        numbered = enumerate(self._room.fitted(self._history, self._fitted), self._summarised + self._fitted + 1)
        self._add([self.images.admit(message, step) for step, message in numbered])
        self._fitted = len(self._history.recent)

    async def load_images(self, ledger: Ledger, ticket_id: int) -> None:
        added = self.messages[self._loaded :]
        if hashes := {image.sha256 for message in added for image in images_of(message)}:
            pixels = await ledger.read(images.load, ticket_id, hashes)
            self.messages[self._loaded :] = [with_pixels(message, pixels) for message in added]
        self._loaded = len(self.messages)

    def _add(self, messages: list[Message]) -> None:
        self.messages.extend(messages)
        self.bytes += sum(map(size, messages))


class BuiltinAgent:
    def __init__(self, session: AgentSession) -> None:
        self._session = session
        self._tokens_per_byte = 1 / BYTES_PER_TOKEN
        self._prompt: Prompt | None = None

    async def step(self, step: Step) -> None:
        completion = await self._complete(self._session.instructions(step), step.toolbox.specs)
        await self._session.submit(completion, step)

    async def _complete(self, instructions: str, tools: list[ToolSpec]) -> Completion:
        fixed = len(instructions.encode()) + sum(tool.size for tool in tools)
        session, overflows = self._session, 0
        while True:
            room = Window(max(session.window.tokens - fixed // BYTES_PER_TOKEN, _SMALLEST_WINDOW // 2))
            prompt = self._prompt_for(room)
            is_full = self._tokens(prompt.bytes) + prompt.images.tokens > room.full_at
            if self._drop_images(prompt.images.after_seen() if is_full else prompt.images.after_surplus()):
                continue
            if is_full and await self._compact(room):
                await session.require_budget()
                prompt = self._prompt_for(room)
            await prompt.load_images(session.deps.ledger, session.journal.clock.lease.id)
            length = fixed + prompt.bytes
            try:
                completion = await session.model.complete(instructions, prompt.messages, tools)
            except Overflow:
                # A gateway's cap on bytes is refused alike, and says nothing of the window.
                if self._drop_images(prompt.images.after_seen() or prompt.images.after_all()):
                    continue
                overflows += 1
                if overflows > _MAX_OVERFLOWS or session.window.tokens <= _SMALLEST_WINDOW:
                    raise
                await self._narrow(self._tokens(length))
            else:
                of_text = completion.usage.input_tokens - prompt.images.tokens
                self._tokens_per_byte = max(1 / BYTES_PER_TOKEN, of_text / length)
                return completion

    def _prompt_for(self, room: Window) -> Prompt:
        history, goal = self._session.history, self._session.goal
        if not (self._prompt and self._prompt.suits(room, history, goal)):
            self._prompt = Prompt(room, history, goal)
        self._prompt.extend()
        return self._prompt

    def _drop_images(self, before_step: int | None) -> bool:
        if before_step:
            self._session.history.images_from = before_step
        return bool(before_step)

    def _tokens(self, length: int) -> int:
        return int(length * self._tokens_per_byte)

    async def _narrow(self, too_many: int) -> None:
        session = self._session
        session.history.window = max(_SMALLEST_WINDOW, min(too_many, session.window.tokens) * 4 // 5)
        await session.deps.ledger.write(session.journal.save_window, session.history.window)

    async def _compact(self, room: Window) -> bool:
        """A whole block at a time, so that the provider's cache is lost once and not at every step."""
        session, history = self._session, self._session.history
        count = room.block(history)
        if not count:
            return False
        summary, used = await summarise(session.deps.models.summary, room, history, count, session.goal)
        history.summaries.append(await session.deps.ledger.write(session.journal.save_summary, summary, used))
        history.retire(count)
        return True
