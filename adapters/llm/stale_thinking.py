"""Claude refuses its earlier thinking once what came before has changed, as it does with a new mandate.

Anthropic drops such thinking if asked, but that cannot be asked with reasoning off, or of every model on Bedrock.
"""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import ModelMessage, ModelResponse, ThinkingPart
from pydantic_ai.models import Model, StreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

_STALE = "bound to a different conversation"
# Forgetting them costs each open ticket one refused request, which is free.
_MOST_REMEMBERED = 100_000


class WithoutStaleThinking(WrapperModel):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._stale: set[int] = set()  # hashes of signatures

    @asynccontextmanager
    async def request_stream(
        self, messages: list[ModelMessage], *args: Any, **kwargs: Any
    ) -> AsyncGenerator[StreamedResponse]:
        async with AsyncExitStack() as stack:
            try:
                request = self.wrapped.request_stream(self._without_stale(messages), *args, **kwargs)
                stream = await stack.enter_async_context(request)
            except ModelHTTPError as error:
                if error.status_code != 400 or _STALE not in str(error.body):
                    raise
                if len(self._stale) > _MOST_REMEMBERED:
                    self._stale.clear()
                parts = (part for message in messages for part in message.parts)
                self._stale.update(hash(part.signature) for part in parts if isinstance(part, ThinkingPart))
                request = self.wrapped.request_stream(self._without_stale(messages), *args, **kwargs)
                stream = await stack.enter_async_context(request)
            yield stream

    def _without_stale(self, messages: list[ModelMessage]) -> list[ModelMessage]:
        return [self._pruned(each) if self._stale and isinstance(each, ModelResponse) else each for each in messages]

    def _pruned(self, reply: ModelResponse) -> ModelResponse:
        kept = [
            part for part in reply.parts if not (isinstance(part, ThinkingPart) and hash(part.signature) in self._stale)
        ]
        return replace(reply, parts=kept)
