"""A second model for when the first is down."""

import time

import structlog

from adapters.llm.messages import Completion, Message, Model, ModelFailure, Overflow, ToolSpec, Unanswered

log = structlog.get_logger()

# Without it, every step would first sit out the dead model's time-out. The cooldown is as long as the failures
# have lasted, within these bounds, since each call that hangs also counts towards the budgets.
_COOLDOWN_SECONDS, _LONGEST_COOLDOWN_SECONDS = 60, 3600


class WithFallback:
    def __init__(self, first: Model, second: Model) -> None:
        self.name = first.name
        self._first = first
        self._second = second
        self._cooldown_until = 0.0
        self._fails_since: float | None = None

    @property
    def window(self) -> int:
        return min(self._first.window, self._second.window)

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        began = time.monotonic()
        is_cooling_down = began < self._cooldown_until
        if self._fails_since is not None and not is_cooling_down:  # one request is enough to find out
            self._cool_down(self._fails_since)
        failures = []
        for model in (self._second, self._first) if is_cooling_down else (self._first, self._second):
            try:
                completion = await model.complete(instructions, messages, tools)
            except Overflow:
                raise
            except ModelFailure as failure:
                log.warning("model.failed", model=model.name, error=failure)
                failures.append(failure)
                if model is self._first:
                    self._cool_down(began if self._fails_since is None else self._fails_since)
            else:
                if model is self._first:
                    self._fails_since, self._cooldown_until = None, 0.0
                return completion
        waits = [failure.retry_after or 0 for failure in failures if failure.is_transient]
        kind = Unanswered if all(isinstance(failure, Unanswered) for failure in failures) else ModelFailure
        raise kind(
            "; ".join(map(str, failures)),
            is_transient=bool(waits),
            retry_after=min(waits, default=None),
            is_refusal=not waits and any(failure.is_refusal for failure in failures),
        )

    def _cool_down(self, fails_since: float) -> None:
        now, self._fails_since = time.monotonic(), fails_since
        self._cooldown_until = now + min(max(now - fails_since, _COOLDOWN_SECONDS), _LONGEST_COOLDOWN_SECONDS)
