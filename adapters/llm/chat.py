"""Chat Completions as servers really speak it, where the library would refuse a reply or lose part of it."""

import json
import re
from typing import Any

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletion, ChatCompletionMessage
from pydantic_ai.exceptions import ModelHTTPError, UnexpectedModelBehavior
from pydantic_ai.messages import ThinkingPart
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider

from adapters.llm.settings import ModelSettings

_END_OF_THOUGHT = re.compile(r"^</think>$", re.MULTILINE)
_CALL_AS_TEXT = "a tool call came as text; check the server's tool-call parser"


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
        self._raise_reported_error(payload)
        _repair(payload)
        return super().validate_completion(ChatCompletion.model_construct(**payload))

    def _process_thinking(self, message: ChatCompletionMessage) -> list[ThinkingPart] | None:
        parts = super()._process_thinking(message)
        if not parts and getattr(message, "reasoning_content", None) == "":
            # DeepSeek and Kimi want the field back even when it was empty.
            return [ThinkingPart("", id="reasoning_content", provider_name=self.system)]
        return parts

    def _raise_reported_error(self, payload: dict[str, Any]) -> None:
        """Gateways answer 200 as soon as they start, and put a later failure in the body."""
        choice = (payload.get("choices") or [{}])[0]
        if error := payload.get("error") or choice.get("error"):
            code = str(error.get("code")) if isinstance(error, dict) else ""
            raise ModelHTTPError(int(code) if code.isdecimal() else 200, self.model_name, error)


class _OpenRouter(_Chat, OpenRouterModel):
    pass


class _Ollama(_Chat, OllamaModel):
    pass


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
    """A server with no parser for them leaves reasoning and calls in the text, which would be posted as the reply."""
    text = message["content"]
    if text.rstrip().endswith("</tool_call>") and not message.get("tool_calls"):
        raise UnexpectedModelBehavior(_CALL_AS_TEXT)
    # Qwen's template writes the opening tag itself, so the reply has only the closing one.
    end, is_parsed = _END_OF_THOUGHT.search(text), message.get("reasoning") or message.get("reasoning_content")
    before = text[: end.start()] if end else ""
    is_quoted = before.count("```") % 2 == 1
    if end and not (is_parsed or is_quoted or "<think>" in before):
        message["content"] = f"<think>{text}"
