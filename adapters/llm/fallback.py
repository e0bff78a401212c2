"""A second model for when the first is down."""

import time

import structlog

from adapters.llm.messages import Completion, Message, Model, ModelFailure, Overflow, ToolSpec, Unanswered

log = structlog.get_logger()

# Without it, every step would first sit out the dead model's time-out.
_REST_SECONDS = 60


class WithFallback:
    def __init__(self, first: Model, second: Model) -> None:
        self.name = first.name
        self.window = min(first.window, second.window)
        self._first = first
        self._second = second
        self._rests_until = 0.0

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        is_resting = time.monotonic() < self._rests_until
        failures = []
        for model in (self._second, self._first) if is_resting else (self._first, self._second):
            try:
                return await model.complete(instructions, messages, tools)
            except Overflow:
                raise
            except ModelFailure as failure:
                log.warning("model.failed", model=model.name, error=failure)
                failures.append(failure)
                if model is self._first:
                    self._rests_until = time.monotonic() + _REST_SECONDS
        waits = [failure.retry_after or 0 for failure in failures if failure.passing]
        kind = Unanswered if all(isinstance(failure, Unanswered) for failure in failures) else ModelFailure
        raise kind(
            "; ".join(map(str, failures)),
            passing=bool(waits),
            retry_after=min(waits, default=None),
            is_refusal=not waits and any(failure.is_refusal for failure in failures),
        )
