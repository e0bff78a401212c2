"""Chat Completions as servers really speak it, where the library would refuse a reply or lose part of it."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import httpx2
from openai import AsyncOpenAI, AsyncStream
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage
from pydantic_ai._special_tokens import restore_special_tokens_in_response
from pydantic_ai.exceptions import ModelConnectionError, ModelEmptyResponseError, ModelHTTPError, ModelTimeoutError
from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent, ThinkingPart
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from adapters.llm.chunks import Chunks
from adapters.llm.settings import ModelSettings

_END_OF_THOUGHT = re.compile(r"^</think>$", re.MULTILINE)
_CLOSING_SECONDS = 1  # for the end of a body, without which its connection cannot be used again


def chat_model(settings: ModelSettings, client: AsyncOpenAI) -> OpenAIChatModel:
    match settings.provider:
        case "openai":
            return _Chat(settings.name, provider=OpenAIProvider(openai_client=client))
        case "deepseek":
            return _Chat(settings.name, provider=DeepSeekProvider(openai_client=client))
        case "openrouter":
            return _OpenRouter(settings.name, provider=OpenRouterProvider(openai_client=client))
        case "ollama":
            return _Ollama(settings.name, provider=OllamaProvider(openai_client=client))
        case _:
            # Servers that know only max_tokens ignore the newer name without a word.
            profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=False)
            provider = OpenAICompatibleProvider("openai-compatible", openai_client=client, profile=profile)
            return _Chat(settings.name, provider=provider)


class _Chat(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        payload = response.model_dump(warnings=False)
        _raise_reported_error(payload, self.model_name)
        _repair(payload)
        return super().validate_completion(ChatCompletion.model_construct(**payload))

    def _process_thinking(self, message: ChatCompletionMessage) -> list[ThinkingPart] | None:
        parts = super()._process_thinking(message)
        if not parts and getattr(message, "reasoning_content", None) == "":
            # DeepSeek and Kimi want the field back even when it was empty.
            return [ThinkingPart("", id="reasoning_content", provider_name=self.system)]
        return parts

    async def _process_streamed_response(
        self,
        response: AsyncStream[ChatCompletionChunk],
        model_request_parameters: ModelRequestParameters,
        model_settings: Any = None,
    ) -> Any:
        return _Stream(model_request_parameters, self, response.response)


class _OpenRouter(_Chat, OpenRouterModel):
    pass


class _Ollama(_Chat, OllamaModel):
    pass


@dataclass
class _Stream(StreamedResponse):
    """Yields no events, which nothing here shows. Joined first, a stream gets the same repairs as a whole reply."""

    _model: _Chat
    _http: httpx2.Response
    _chunks: Chunks = field(default_factory=Chunks)
    _whole: dict[str, Any] | None = None  # from a server that ignores `stream`

    def get(self) -> ModelResponse:
        payload = self._whole or {"model": self.model_name, "provider": ""} | self._chunks.joined()
        response = self._model._process_response(ChatCompletion.model_construct(**payload))
        if self._whole:  # it may state none, since its end is not in doubt
            response.provider_details = {"finish_reason": "stop"} | (response.provider_details or {})
        # The library breaks up special tokens in a prompt, and a model that edits a file copies them so.
        return restore_special_tokens_in_response(response) if self._parts_manager.special_token_restorer else response

    async def _get_event_iterator(self) -> AsyncIterator[ModelResponseStreamEvent]:
        try:
            if self._http.headers.get("content-type", "").lower().startswith("text/event-stream"):
                await self._read_events()
            elif (body := await self._http.aread()).lstrip().startswith((b"data:", b":")):
                raise ModelEmptyResponseError(self.model_name, "its stream has the wrong content type")
            else:
                self._whole = {"choices": []} | json.loads(body)
        except httpx2.TransportError as error:
            kind = ModelTimeoutError if isinstance(error, httpx2.TimeoutException) else ModelConnectionError
            raise kind(self.model_name, str(error) or type(error).__name__, phase="read") from error
        return
        yield

    async def _read_events(self) -> None:
        events, has_begun = aiter(httpx2.EventSource(self._http, max_event_size=None)), False
        async for event in events:
            if event.data.startswith("[DONE]"):
                with suppress(TimeoutError, httpx2.TransportError):
                    async with asyncio.timeout(_CLOSING_SECONDS):
                        await anext(events, None)
                break
            if event.data.strip() and event.event != "ping":
                chunk, has_begun = json.loads(event.data), True
                self._chunks.add(chunk)
                is_error = event.event == "error" or chunk.get("object") == "error"
                _raise_reported_error({"error": chunk} if is_error else chunk, self.model_name)
        else:
            if has_begun:
                return
        if not self._chunks.finish_reason:
            # Either a gateway hid a break, or this server never states one. A whole reply leaves no doubt.
            raise ModelEmptyResponseError(self.model_name, "its stream ended with no finish reason")

    @property
    def model_name(self) -> str:
        return self._model.model_name

    @property
    def provider_name(self) -> str:
        return self._model.system

    @property
    def provider_url(self) -> str:
        return self._model.base_url

    @property
    def timestamp(self) -> datetime:
        return self.get().timestamp


def _raise_reported_error(payload: dict[str, Any], model_name: str) -> None:
    """Gateways answer 200 as soon as they start, and put a later failure in the body."""
    choice = (payload.get("choices") or [{}])[0]
    if error := payload.get("error") or choice.get("error"):
        code = str(error.get("code")) if isinstance(error, dict) else ""
        raise ModelHTTPError(int(code) if code.isdecimal() else 200, model_name, error)


def _repair(payload: dict[str, Any]) -> None:
    """Gives fields the types that the library demands. `wire` then decides which calls may run."""
    payload["id"] = payload.get("id") or ""
    if usage := payload.get("usage"):
        _repair_usage(usage)
    for choice in payload.get("choices") or []:
        message = choice.get("message") or {}
        if isinstance(message.get("content"), str):
            _repair_text(message)
        for call in message.get("tool_calls") or []:
            function = call.get("function") or {}
            arguments = function.get("arguments")
            if not isinstance(arguments, str):
                arguments = json.dumps({} if arguments is None else arguments)
            repaired = {"name": str(function.get("name") or ""), "arguments": arguments}
            call.update(id=str(call.get("id") or ""), type="function", function=repaired)


def _repair_usage(usage: dict[str, Any]) -> None:
    read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    usage.update(prompt_tokens=read, completion_tokens=written, total_tokens=read + written)
    # Kimi's and DeepSeek's own names. Unread, cached tokens would be billed to the budget in full.
    if cached := usage.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"):
        details = usage.get("prompt_tokens_details") or {}
        usage["prompt_tokens_details"] = details | {"cached_tokens": details.get("cached_tokens") or cached}


def _repair_text(message: dict[str, Any]) -> None:
    """A server with no parser for it leaves reasoning in the text, which would be posted as the reply."""
    text = message["content"]
    # Qwen's template writes the opening tag itself, so the reply has only the closing one.
    end, is_parsed = _END_OF_THOUGHT.search(text), message.get("reasoning") or message.get("reasoning_content")
    before = text[: end.start()] if end else ""
    is_quoted = before.count("```") % 2 == 1
    if end and not (is_parsed or is_quoted or "<think>" in before):
        message["content"] = f"<think>{text}"
