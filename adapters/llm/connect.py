"""Builds each provider's client. The SDKs' retries are off: the ledger counts and spaces every retry."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings as RequestSettings

from adapters.llm.settings import OPENAI_ADDRESS, ModelSettings, ProviderSettings

if TYPE_CHECKING:
    from openai import AsyncOpenAI


@dataclass(frozen=True)
class Connection:
    model: Model
    options: RequestSettings
    close: Callable[[], Awaitable[None]]


def connect(settings: ModelSettings) -> Connection:
    connection = _anthropic(settings) if settings.provider == "anthropic" else _openai(settings)
    connection.options["timeout"] = settings.timeout_seconds
    if settings.max_output_tokens:
        connection.options["max_tokens"] = settings.max_output_tokens
    return connection


def openai_client(settings: ProviderSettings) -> "AsyncOpenAI":
    from openai import AsyncOpenAI

    key = _key(settings)
    headers = None if settings.provider in ("openai", "openai-responses") else _without_openai_account(key)
    return AsyncOpenAI(api_key=key, base_url=settings.address, max_retries=0, default_headers=headers)


def _key(settings: ProviderSettings) -> str:
    # Never None: the SDKs would fall back to their own variable and send that key to another service.
    key = settings.api_key or "none"
    if not (key.isascii() and key.isprintable()):
        # The HTTP library would refuse it too, but by quoting it in a form that redaction does not know.
        raise ValueError(f"{settings.key_variable} holds a line break or another character that no key has")
    return key


def _anthropic(settings: ModelSettings) -> Connection:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(api_key=_key(settings), base_url=settings.address, max_retries=0)
    model = AnthropicModel(settings.name, provider=AnthropicProvider(anthropic_client=client))
    # The first marker follows the conversation's end. The second keeps tools and instructions through a compaction.
    options = AnthropicModelSettings(anthropic_cache=True, anthropic_cache_instructions=True)
    if model.profile.get("anthropic_binds_thinking_blocks"):
        # A new mandate changes the instructions, which voids earlier thinking. Without this, Anthropic
        # refuses the request and the library sends a second one.
        options["anthropic_thinking"] = {
            "type": "adaptive",
            "block_binding": {"prefix_mismatch_behavior": "drop_block"},
        }
    return Connection(model, options, client.close)


def _openai(settings: ModelSettings) -> Connection:
    from pydantic_ai.models.openai import OpenAIChatModelSettings, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.models.openrouter import OpenRouterModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    from adapters.llm.chat import chat_model

    client = openai_client(settings)
    # OpenAI's own API is reached through Responses. Proxies can be trusted only with Chat Completions.
    if settings.provider == "openai-responses" or (settings.provider, settings.address) == ("openai", OPENAI_ADDRESS):
        responses = OpenAIResponsesModel(settings.name, provider=OpenAIProvider(openai_client=client))
        # Or OpenAI keeps each exchange. Reasoning comes back encrypted, and goes with the next request.
        return Connection(responses, OpenAIResponsesModelSettings(openai_store=False), client.close)
    model, options = chat_model(settings, client), RequestSettings()
    # Some accounts store Chat Completions too. Other makers' servers can refuse the field.
    if settings.provider == "openai" or client.base_url.host.endswith(".openai.com"):
        options = OpenAIChatModelSettings(openai_store=False)
    if model.profile.get("openai_chat_function_tools_require_reasoning_off"):
        options["thinking"] = False
    if settings.provider == "openrouter" and settings.name.startswith("anthropic/"):
        # Anthropic caches only what is marked, through a gateway too.
        options = OpenRouterModelSettings(openrouter_cache_instructions=True, openrouter_cache_messages=True)
    return Connection(model, options, client.close)


def _without_openai_account(key: str) -> dict[str, Any]:
    """The SDK adds these from the environment, whichever service it is pointed at."""
    from openai import omit

    custom = (line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n"))
    names = ["OpenAI-Organization", "OpenAI-Project", *(name for name in custom if name.lower() != "authorization")]
    return {**dict.fromkeys(filter(None, names), omit), "Authorization": f"Bearer {key}"}
