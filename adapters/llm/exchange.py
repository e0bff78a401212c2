"""One request and its response, under the time limits, through any of pydantic-ai's models."""

import asyncio
from contextlib import suppress

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import ModelHTTPError, ModelTimeoutError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters, StreamedResponse

from adapters.llm.connection import Connection
from adapters.llm.failures import Silence
from adapters.llm.settings import ModelSettings

# Their services send pings, which the library swallows. Their `timeout` is for each read, so it does see them.
_TIMED_BY_READ = ("openai", "anthropic")


class Exchange:
    def __init__(self, connection: Connection, settings: ModelSettings) -> None:
        self._connection = connection
        self._settings = settings
        self._stream: StreamedResponse | None = None

    async def whole(self, history: list[ModelMessage], parameters: ModelRequestParameters) -> ModelResponse:
        model, options = self._connection.model, self._connection.options.copy()
        async with asyncio.timeout(self._settings.timeout_seconds):
            return await model_request(model, history, model_settings=options, model_request_parameters=parameters)

    async def streamed(self, history: list[ModelMessage], parameters: ModelRequestParameters) -> ModelResponse:
        model, options = self._connection.model, self._connection.options.copy()
        seconds, now = _allowed_silence(self._settings), asyncio.get_running_loop().time
        if is_timed_by_read := type(getattr(model, "client", None)).__module__.startswith(_TIMED_BY_READ):
            options["timeout"] = seconds
        request = model_request_stream(model, history, model_settings=options, model_request_parameters=parameters)
        silence = asyncio.timeout(None if is_timed_by_read else seconds)
        try:
            async with asyncio.timeout(self._settings.timeout_seconds), silence, request as self._stream:
                async for _ in self._stream:
                    if not is_timed_by_read:
                        silence.reschedule(now() + seconds)
        except (TimeoutError, ModelTimeoutError) as error:
            is_read = isinstance(error, ModelTimeoutError) and error.phase not in ("pool", "connect")
            if silence.expired() or (is_timed_by_read and is_read and not isinstance(error, ModelHTTPError)):
                raise Silence(seconds) from error
            raise
        return self._stream.get()

    def arrived(self) -> ModelResponse | None:
        """Whatever came before the stream broke off, if anything did."""
        with suppress(Exception):  # it can be what could not be read
            if self._stream and ((response := self._stream.get()).parts or response.usage.total_tokens):
                return response
        return None


def _allowed_silence(settings: ModelSettings) -> float:
    """Whoever raised only `timeout_seconds` has a slow server, which sends nothing while it reads the prompt."""
    usual = ModelSettings.model_fields
    is_slow = settings.timeout_seconds > usual["timeout_seconds"].default
    is_unset = "silence_seconds" not in settings.model_fields_set
    return settings.timeout_seconds if is_slow and is_unset else settings.silence_seconds
