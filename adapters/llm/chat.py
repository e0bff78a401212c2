"""Chat Completions as servers really speak it, where the library would refuse a reply or lose part of it."""

import json
from typing import Any

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletion, ChatCompletionMessage
from pydantic_ai.exceptions import ModelHTTPError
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
        _mend(payload)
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


def _mend(payload: dict[str, Any]) -> None:
    """Gives fields the types that the library demands. `wire` then decides which calls may run."""
    payload["id"] = payload.get("id") or ""
    if usage := payload.get("usage"):
        read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
        usage.update(prompt_tokens=read, completion_tokens=written, total_tokens=read + written)
    for choice in payload.get("choices") or []:
        for call in (choice.get("message") or {}).get("tool_calls") or []:
            function = call.get("function") or {}
            arguments = function.get("arguments")
            if not isinstance(arguments, str):
                arguments = json.dumps({} if arguments is None else arguments)
            mended = {"name": str(function.get("name") or ""), "arguments": arguments}
            call.update(id=str(call.get("id") or ""), type="function", function=mended)
