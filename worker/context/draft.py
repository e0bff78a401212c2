"""A run's prompt, kept from one step to the next, so that a step pays only for the messages that it adds."""

from adapters.llm.messages import Growing, Input, Message
from tickets.runs.goals import Goal
from worker.context.history import History
from worker.context.window import Window, size


class Draft:
    def __init__(self, room: Window, history: History, goal: Goal) -> None:
        self.messages = Growing()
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
