"""A completion from a real provider."""

import asyncio
import time
from dataclasses import dataclass, replace
from itertools import chain

import structlog
from pydantic_ai.exceptions import ModelEmptyResponseError
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ThinkingPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from adapters.llm import meter, wire
from adapters.llm.connect import connect
from adapters.llm.connection import Caveat, Connection
from adapters.llm.exchange import Exchange
from adapters.llm.failures import (
    ImageFault,
    explained,
    failure,
    image_fault,
    may_be_charged,
    may_be_the_stream,
    refusal,
)
from adapters.llm.messages import AppendOnlyMessages, Completion, Image, Message, ModelFailure, Reply, ToolSpec, Usage
from adapters.llm.prices import priced
from adapters.llm.settings import ModelSettings
from adapters.llm.vision import Vision, images_in

log = structlog.get_logger()

_BYTES_PER_TOKEN = 4
# What a reply that never arrived is taken to have held.
_UNSEEN_TOKENS = 1000
_BROKEN_OFF = ("error", "insufficient_system_resource", "abort", "network_error")
_CALL_AS_TEXT = "it still wrote a tool call as text after two corrections; check the server's tool-call parser"
# For how long a server that would not stream is asked for whole replies. It may only have had a bad moment.
_UNSTREAMED_SECONDS = 3600
_REFUSED_SECONDS = 600  # for which refused images are left out, for the same reason
_LOGIN_SECONDS = 60


@dataclass(frozen=True)
class _Prompt:
    instructions: str
    messages: list[Message]
    tools: list[ToolSpec]
    images: dict[int, Image]


class ProviderModel:
    def __init__(self, settings: ModelSettings) -> None:
        self.name = settings.name
        self.caveat: Caveat | None = None
        self._settings = settings
        self._unstreamed_until = self._refused_until = 0.0
        self._has_streamed: set[bool] = set()  # with tools and without, since some servers stream only without
        self._has_fallen_back = False
        self._problem: str | None = None
        try:
            self._connection: Connection = connect(settings)
            self.caveat = self._connection.caveat
            takes_images = self._connection.model.profile.get("supports_image_input", True)
            self._vision = Vision.of(settings, takes_images=takes_images)
        except Exception as error:  # kept for each request to report: raised here, it would end the daemon
            self._problem = str(error)

    async def complete(self, instructions: str, messages: list[Message], tools: list[ToolSpec]) -> Completion:
        if self._problem is not None:
            raise refusal(self._settings, f"it cannot be set up ({self._problem})")
        await self._log_in()
        prompt = _Prompt(instructions, messages, tools, images_in(messages))
        if meter.take_unmetered_call():
            await meter.record(self._usage(prompt, self._vision, None, is_cut=True))
        try:
            return await self._with_images_it_takes(prompt)
        except ModelFailure:
            raise
        except Exception as error:  # the SDKs do not validate replies, so a malformed one can raise anything
            raise explained(self._settings, error) from error

    async def close(self) -> None:
        if self._problem is None:
            await self._connection.close()

    async def _log_in(self) -> None:
        if log_in := self._connection.log_in:
            try:
                await asyncio.wait_for(asyncio.to_thread(log_in), _LOGIN_SECONDS)
            except Exception as error:  # each cloud's SDK has its own
                raise refusal(self._settings, f"it could not log in ({str(error) or 'no answer'})") from None

    async def _with_images_it_takes(self, prompt: _Prompt) -> Completion:
        """An image stays in the history, so a refusal of it would meet every later request too."""
        if time.monotonic() >= self._refused_until:
            self._vision = replace(self._vision, refused=())
        first = self._vision
        try:
            return await self._streamed_if_possible(prompt, first)
        except Exception as error:
            refused = error
        fault = image_fault(self._settings, refused)
        may_pass = fault is ImageFault.BAD_IMAGE and explained(self._settings, refused).is_transient
        unchanged = [first] if may_pass and first.sent(prompt.images) else []
        for vision in chain(unchanged, first.narrower(fault, prompt.images)):
            try:
                completion = await self._streamed_if_possible(prompt, vision)
            except Exception as error:
                if not image_fault(self._settings, refused := error):
                    raise
            else:
                if vision is not first:
                    log.warning("model.images_refused", model=self.name, error=explained(self._settings, refused))
                    if not self._vision.refused:
                        self._refused_until = time.monotonic() + _REFUSED_SECONDS
                    self._vision = vision
                return completion
        raise refused

    async def _streamed_if_possible(self, prompt: _Prompt, vision: Vision) -> Completion:
        if time.monotonic() < self._unstreamed_until:
            return await self._request(prompt, vision, streams=False)
        try:
            completion = await self._request(prompt, vision, streams=True)
        except Exception as error:
            if bool(prompt.tools) in self._has_streamed or not self._is_unexplained(error, prompt, vision):
                raise
            return await self._unstreamed(prompt, vision, error)
        self._has_streamed.add(bool(prompt.tools))
        return completion

    async def _unstreamed(self, prompt: _Prompt, vision: Vision, of_stream: Exception) -> Completion:
        verdict, status = explained(self._settings, of_stream), getattr(of_stream, "status_code", None)
        try:
            completion = await self._request(prompt, vision, streams=False)
        except Exception as error:
            # A server that only streams must not turn a passing failure into a lasting one.
            if verdict.is_transient and status != 501 and self._is_unexplained(error, prompt, vision):
                raise of_stream from None
            raise
        if status != 500 or self._has_fallen_back:  # one 500 is most often chance
            log.warning("model.not_streaming", model=self.name, error=verdict)
            self._unstreamed_until = time.monotonic() + _UNSTREAMED_SECONDS
        self._has_fallen_back = True
        return completion

    def _is_unexplained(self, error: Exception, prompt: _Prompt, vision: Vision) -> bool:
        names_images = image_fault(self._settings, error) not in (None, ImageFault.UNKNOWN)
        return may_be_the_stream(self._settings, error) and not (names_images and vision.sent(prompt.images))

    async def _request(self, prompt: _Prompt, vision: Vision, *, streams: bool) -> Completion:
        definitions = [
            ToolDefinition(name=tool.name, description=tool.description, parameters_json_schema=tool.parameters)
            for tool in prompt.tools
        ]
        exchange, notes = Exchange(self._connection, self._settings), vision.notes(prompt.images)
        send, response = exchange.streamed if streams else exchange.whole, None
        try:
            with meter.calling():
                response = await send(self._history(prompt, notes), ModelRequestParameters(function_tools=definitions))
                self._require_whole(response, streams=streams)
                reply = wire.from_provider(response, self._settings, [tool.name for tool in prompt.tools])
                if reply.is_withheld and _was_sent_back_twice(prompt.messages):
                    raise failure(self._settings, _CALL_AS_TEXT, is_transient=False)
        except (Exception, asyncio.CancelledError) as error:
            arrived = response or exchange.arrived()
            if arrived or may_be_charged(error):
                await meter.record(
                    self._usage(prompt, vision, arrived, is_cut=not (response and response.finish_reason))
                )
            if arrived and response is None and isinstance(error, Exception):
                self._raise_as_transient(error)
            raise
        used = self._usage(prompt, vision, response, is_cut=False)
        return Completion(reply, used, vision.missed(prompt.images), is_blind=vision.most == 0)

    def _history(self, prompt: _Prompt, notes: dict[int, str]) -> list[ModelMessage]:
        messages = prompt.messages
        kept: dict[object, wire.Translation] = messages.translations if isinstance(messages, AppendOnlyMessages) else {}
        if self not in kept or not kept[self].fits(prompt.instructions, notes):
            is_chat = hasattr(self._connection.model, "validate_completion")  # with no import of OpenAI's SDK
            kept[self] = wire.Translation(prompt.instructions, self._settings, results_hold_images=not is_chat)
        return kept[self].of(messages, notes)

    def _require_whole(self, response: ModelResponse, *, streams: bool) -> None:
        """Half a reply would be posted, or run, as if the model had meant it."""
        stated = (response.provider_details or {}).get("finish_reason")
        if response.finish_reason == "content_filter":
            raise failure(self._settings, "it refused, or its content filter withheld the reply", is_transient=False)
        if stated in _BROKEN_OFF or response.finish_reason == "error":
            raise failure(self._settings, f"it broke off its reply ({stated or 'error'})", is_transient=True)
        # The library streams from Anthropic of its own accord when a reply may be long.
        if not stated and (streams or self._settings.speaks_anthropic):
            raise ModelEmptyResponseError(self.name, "it ended with no stop reason")

    def _raise_as_transient(self, error: Exception) -> None:
        """A request that was being answered is not at fault, whatever status its error claims."""
        verdict = explained(self._settings, error)
        if type(verdict) is ModelFailure and not verdict.may_be_outage:
            raise ModelFailure(str(verdict), is_transient=True) from error

    def _usage(self, prompt: _Prompt, vision: Vision, response: ModelResponse | None, *, is_cut: bool) -> Usage:
        """As reported. What was not is estimated, since the caps would otherwise never bite."""
        used = response.usage if response else RequestUsage()
        read, written = used.input_tokens, used.output_tokens
        if not read:
            size = len(prompt.instructions) + len(str(prompt.tools)) + sum(map(_size, prompt.messages))
            read = size // _BYTES_PER_TOKEN + sum(image.tokens for image in vision.sent(prompt.images))
        arrived = _written(response) // _BYTES_PER_TOKEN if response else 0
        # Anthropic reports one token at the start, and the true count only at the end.
        if is_cut and written <= 1:
            written = arrived or _UNSEEN_TOKENS
        elif is_cut or not used.total_tokens:
            written = max(written, arrived)
        return priced(self._settings, read, written, cached=used.cache_read_tokens, stored=used.cache_write_tokens)


def _was_sent_back_twice(messages: list[Message]) -> bool:
    replies = [message for message in messages if isinstance(message, Reply)][-2:]
    return len(replies) == 2 and all(not reply.calls and (reply.cut_off or not reply.text) for reply in replies)


def _size(message: Message) -> int:
    return len(str(message.model_dump(exclude={"native", "images"})))


def _written(response: ModelResponse) -> int:
    texts = (part.content for part in response.parts if isinstance(part, TextPart | ThinkingPart))
    return sum(map(len, texts)) + sum(len(f"{call.tool_name}{call.args}") for call in response.tool_calls)
