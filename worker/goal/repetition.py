"""Noticing a run that repeats the same calls, with no model call."""

from collections.abc import Sequence

from adapters.llm.messages import Input, Message, Reply, ToolResult

ROUNDS = 3
_LONGEST_CYCLE = 4


def repeated_tools(recent: Sequence[Message]) -> list[str]:
    """The tools of the calls that have just been repeated with the same results, since anyone last spoke."""
    results: dict[str, object] = {}
    steps: list[tuple[str, str, object]] = []  # newest first
    for message in reversed(recent):
        if isinstance(message, Input) or len(steps) >= ROUNDS * _LONGEST_CYCLE:
            break
        if isinstance(message, ToolResult):
            results[message.call_id] = message.text, message.images
        elif isinstance(message, Reply):
            steps += [(call.name, call.arguments, results.get(call.id)) for call in reversed(message.calls)]
    for length in range(1, _LONGEST_CYCLE + 1):
        if len(steps) >= ROUNDS * length and steps[: ROUNDS * length] == steps[:length] * ROUNDS:
            return list(dict.fromkeys(name for name, _, _ in reversed(steps[:length])))
    return []
