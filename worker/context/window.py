"""How a window is shared out. All is derived from stored rows, so a prompt only grows until the next summary."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, groupby

from adapters.llm.messages import Message, Reply, ToolResult
from adapters.text import head_and_tail
from tickets.models.tables import Summary
from tickets.runs.goals import Goal
from tickets.runs.quoting import quoted
from worker.context.history import History

# On the safe side for code and English. The provider's own count corrects it for denser text.
BYTES_PER_TOKEN = 3
_ENVELOPE_BYTES = 120
_SHORTEST_USEFUL_BYTES = 300


def size(message: Message) -> int:
    calls = message.calls if isinstance(message, Reply) else ()
    return sum(len(text.encode()) + _ENVELOPE_BYTES for text in (message.text, *(call.arguments for call in calls)))


def cut(text: str, limit: int) -> str:
    """To about `limit` bytes."""
    length = len(text.encode(errors="replace"))
    return text if length <= limit else head_and_tail(text, max(limit * len(text) // length, 2))


def share_out(texts: Sequence[str], limit: int) -> list[str]:
    """Cuts only the longest, and each of those to the same size."""
    sizes = sorted(len(text.encode()) for text in texts)
    for done, each in enumerate(sizes):
        if each > (even := limit // (len(sizes) - done)):
            return [cut(text, even) for text in texts]
        limit -= each
    return list(texts)


@dataclass(frozen=True)
class Window:
    tokens: int

    def share(self, percent: float) -> int:
        """In bytes."""
        return int(self.tokens * BYTES_PER_TOKEN * percent / 100)

    @property
    def full_at(self) -> int:
        """In tokens. The rest is for the reply."""
        return self.tokens * 3 // 4

    def room_for_result(self, configured: int) -> int:
        return min(configured, self.share(10))

    def block(self, history: History) -> int:
        """How many of the recent steps to summarise. A call is never parted from its result."""
        sizes = [size(message) for message in self.fitted(history)]
        cuts = [at for at, message in enumerate(history.recent) if not isinstance(message, ToolResult)]
        roomy = (at for at in cuts if sum(sizes[at:]) <= self.share(15))
        # The model has not seen the last results yet, so they stay unless its own call is too long for that.
        tight = (at for at in cuts[-1:] if sum(sizes[at:]) <= self.share(50))
        return next(chain(roomy, tight), len(sizes))

    def pinned(self, goal: Goal, through: int | None = None) -> str:
        said = [text for number, text in goal.messages.items() if through is None or number <= through]
        plan = [quoted("data", goal.plan, what="your plan, which a person approved")] if goal.plan else []
        room = self.share(22)
        if (surplus := len(said) + len(plan) - room // _SHORTEST_USEFUL_BYTES) > 0:
            said[1 : surplus + 2] = [f"[signalbox] {surplus + 1} messages are left out here; recall finds them."]
        return "\n".join(share_out([*said, *plan], room))

    def fitted(self, history: History, skip: int = 0) -> list[Message]:
        """The recent steps after `skip`. The results of one reply share their room, however many calls it made."""
        fitted: list[Message] = []
        for are_results, group in groupby(history.recent[skip:], lambda message: isinstance(message, ToolResult)):
            messages = list(group)
            texts = [each.text for each in messages]
            texts = share_out(texts, self.share(30)) if are_results else [cut(text, self.share(22)) for text in texts]
            for message, text in zip(messages, texts, strict=True):
                rest = f"[signalbox] recall has this whole, as step {history.summarised + skip + len(fitted) + 1}."
                is_whole = isinstance(message, Reply) or text == message.text
                fitted.append(message if is_whole else message.model_copy(update={"text": f"{text}\n{rest}"}))
        return fitted

    def opening(self, history: History, goal: Goal) -> str:
        shown = self._newest(history.summaries)
        older = f" Steps 1 to {shown[0].first - 1} are too old even for that." if shown[0].first > 1 else ""
        latest = shown[-1]
        return "\n".join(
            [
                "[signalbox] Your goal, in the words that it was given in:",
                self.pinned(goal, history.summarised),
                f"[signalbox] Your earlier steps are summarised below.{older} recall searches them all, word for word.",
                *(quoted("data", self._summary(each), what=f"steps {each.first} to {each.last}") for each in shown),
                *([quoted("data", cut(latest.todo, self.share(3)), what="your to-do list")] if latest.todo else []),
            ]
        )

    def _summary(self, summary: Summary) -> str:
        return cut(summary.text, self.share(4))

    def _newest(self, summaries: list[Summary]) -> list[Summary]:
        room = self.share(12)
        for count, summary in enumerate(reversed(summaries)):
            room -= len(self._summary(summary).encode()) + _ENVELOPE_BYTES
            if room < 0 and count:
                return summaries[-count:]
        return summaries
