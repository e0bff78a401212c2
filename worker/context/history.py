"""As much of a run as a prompt can need."""

from dataclasses import dataclass, field

from adapters.llm.messages import Input, Message, Reply
from adapters.text import head_and_tail
from tickets.models.tables import Summary

_RETIRED_STEPS = 48


@dataclass
class History:
    summaries: list[Summary]
    recent: list[Message]  # all that follows the last summary
    window: int | None = None  # in tokens, if the provider has shown it to be smaller than configured
    images_from: int = 0  # the first step whose images are still shown
    retired: list[Message] = field(default_factory=list)  # the last to be summarised, for a loop may span them

    def retire(self, count: int) -> None:
        self.retired = [*self.retired, *self.recent[:count]][-_RETIRED_STEPS:]
        del self.recent[:count]

    @property
    def lately(self) -> list[Message]:
        return [*self.retired, *self.recent]

    @property
    def summarised(self) -> int:
        return self.summaries[-1].last if self.summaries else 0

    @property
    def length(self) -> int:
        return self.summarised + len(self.recent)


def as_text(message: Message, limit: int | None = None) -> str:
    """A step for a reader other than the run's own model."""
    if isinstance(message, Input):
        text = message.text
    elif isinstance(message, Reply):
        calls = (f"call: {call.name} {call.arguments}" for call in message.calls)
        text = "\n".join([*([f"worker: {message.text}"] if message.text else []), *calls])
    else:
        text = f"{'error from' if message.failed else 'result of'} {message.name}: {message.text}"
    return text if limit is None else head_and_tail(text, limit)
