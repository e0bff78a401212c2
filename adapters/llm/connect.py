"""Builds each provider's client. The SDKs' retries are off: the ledger counts and spaces every retry."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from pydantic_ai.settings import ModelSettings as RequestSettings

from adapters.llm.connection import Connection
from adapters.llm.reasoning import ask_for_reasoning, needs_responses
from adapters.llm.settings import ModelSettings, ProviderSettings
from adapters.llm.stale_thinking import WithoutStaleThinking

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic, AsyncAnthropicVertex
    from openai import AsyncAzureOpenAI, AsyncOpenAI


def connect(settings: ModelSettings) -> Connection:
    _require_sendable(settings)
    if settings.uses_cloud_login and "authorization" in map(str.lower, settings.headers_env):
        raise ValueError("its cloud's login fills the header Authorization, so name a gateway's token in api_key_env")
    connection = _for_provider(settings)
    options = connection.options
    if settings.provider != "bedrock":  # whose client has it
        options["timeout"] = settings.timeout_seconds
    if settings.max_output_tokens:
        options["max_tokens"] = settings.max_output_tokens
    _add_headers(options.setdefault("extra_headers", {}), settings)
    connection.caveat = ask_for_reasoning(settings, connection)
    binds_thinking = connection.model.profile.get("anthropic_binds_thinking_blocks")
    if binds_thinking and "anthropic_thinking" not in options:
        connection.model = WithoutStaleThinking(connection.model)
    return connection


def import_sdk(settings: ModelSettings) -> None:
    """For a process that will fork, where the model's SDK is one of the extras."""
    if settings.provider in ("gemini", "vertex"):
        import_module("adapters.llm.clouds.google")
    elif settings.provider == "bedrock" or settings.uses_cloud_login:
        import_module(f"adapters.llm.clouds.{settings.provider}")


def openai_client(settings: ProviderSettings) -> "AsyncOpenAI":
    from openai import AsyncOpenAI, omit

    _require_sendable(settings)
    key, address = _key(settings), settings.address
    headers: dict[str, Any] = {}
    if settings.provider not in ("openai", "openai-responses"):
        # The SDK adds these from the environment, whichever service it is pointed at.
        names = ["OpenAI-Organization", "OpenAI-Project", *_custom_headers("OPENAI_CUSTOM_HEADERS")]
        headers = dict.fromkeys(names, omit) | {"Authorization": f"Bearer {key}"}
    _add_headers(headers, settings)
    if settings.provider == "azure" and not address.endswith("/v1"):
        address = f"{address.partition('/openai/')[0].removesuffix('/openai')}/openai/v1"
    return AsyncOpenAI(api_key=key, base_url=address, max_retries=0, default_headers=headers)


def _require_sendable(settings: ProviderSettings) -> None:
    if variable := settings.garbled_variable:
        raise ValueError(f"{variable} holds a line break or another character that no key has")


def _key(settings: ProviderSettings) -> str:
    # Never None: the SDKs would fall back to their own variable and send that key to another service.
    return settings.api_key or "none"


def _add_headers(headers: dict[str, Any], settings: ProviderSettings) -> None:
    """The operator's own replace those of the same name, in any case."""
    names = {name.lower(): name for name in ("Authorization", "User-Agent", "X-Api-Key", *headers)}
    headers.update({names.get(name.lower(), name): value for name, value in settings.extra_headers.items()})


def _custom_headers(variable: str) -> list[str]:
    names = (line.partition(":")[0].strip() for line in os.environ.get(variable, "").split("\n"))
    return [name for name in names if name and name.lower() != "authorization"]


def _for_provider(settings: ModelSettings) -> Connection:
    match settings.provider:
        case "anthropic":
            from anthropic import AsyncAnthropic

            return _claude(settings, AsyncAnthropic(api_key=_key(settings), base_url=settings.address, max_retries=0))
        case "vertex" if settings.speaks_anthropic:
            return _claude_on_vertex(settings)
        case "vertex" | "gemini":
            from adapters.llm.clouds import google

            return google.connect(settings)
        case "bedrock":
            from adapters.llm.clouds import bedrock

            return bedrock.connect(settings)
        case "azure":
            return _azure(settings)
        case _:
            return _openai(settings)


def _claude(settings: ModelSettings, client: "AsyncAnthropic | AsyncAnthropicVertex") -> Connection:
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
    from pydantic_ai.providers.anthropic import AnthropicProvider

    model = AnthropicModel(settings.name, provider=AnthropicProvider(anthropic_client=client))
    # The first marker follows the conversation's end. The second keeps tools and instructions through a compaction.
    options = AnthropicModelSettings(anthropic_cache=True, anthropic_cache_instructions=True)
    thinks = settings.reasoning != "off" or model.profile.get("thinking_always_enabled")
    if thinks and model.profile.get("anthropic_binds_thinking_blocks"):
        # A new mandate changes the instructions, which voids earlier thinking. Without this, Anthropic
        # refuses the request and the library sends a second one.
        options["anthropic_thinking"] = {
            "type": "adaptive",
            "block_binding": {"prefix_mismatch_behavior": "drop_block"},
        }
    return Connection(model, options, client.close)


def _claude_on_vertex(settings: ModelSettings) -> Connection:
    from anthropic import AsyncAnthropicVertex, omit

    from adapters.llm.clouds.google import Account

    account = Account(settings)
    # These are for Anthropic's own API, and the SDK would send them to Google too.
    foreign: dict[str, Any] = dict.fromkeys(_custom_headers("ANTHROPIC_CUSTOM_HEADERS"), omit)
    client = AsyncAnthropicVertex(
        region=account.region,
        project_id=account.project or "",
        access_token=settings.api_key,
        credentials=account.credentials,
        base_url=f"{settings.address.removesuffix('/v1')}/v1" if settings.address else None,
        default_headers=foreign,
        max_retries=0,
    )
    connection = _claude(settings, client)
    connection.log_in = account.log_in if account.credentials else None
    return connection


def _azure(settings: ModelSettings) -> Connection:
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.azure import AzureProvider

    client = openai_client(settings)
    # Azure's v1 API takes OpenAI's own client. A deployment's name says nothing of the model behind it.
    provider = AzureProvider(openai_client=cast("AsyncAzureOpenAI", client))
    profile = provider.model_profile(settings.name)
    model = OpenAIResponsesModel(settings.deployment or settings.name, provider=provider, profile=profile)
    headers: dict[str, str] = {}
    connection = Connection(
        model, OpenAIResponsesModelSettings(openai_store=False, extra_headers=headers), client.close
    )
    if settings.uses_cloud_login:
        from adapters.llm.clouds.azure import entra_login

        connection.log_in = entra_login(headers, f"Azure token for {settings.name}")
    return connection


def _openai(settings: ModelSettings) -> Connection:
    from pydantic_ai.models.openai import OpenAIChatModelSettings, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.models.openrouter import OpenRouterModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    from adapters.llm.chat import chat_model

    client = openai_client(settings)
    is_openai_itself = client.base_url.host.endswith(".openai.com")
    # Not every proxy has Responses, so one is sent it only where Chat Completions cannot do what is asked.
    if settings.provider == "openai-responses" or (
        settings.provider == "openai" and (is_openai_itself or needs_responses(settings))
    ):
        responses = OpenAIResponsesModel(settings.name, provider=OpenAIProvider(openai_client=client))
        # Or OpenAI keeps each exchange. Reasoning comes back encrypted, and goes with the next request.
        return Connection(responses, OpenAIResponsesModelSettings(openai_store=False), client.close)
    model, options = chat_model(settings, client), RequestSettings()
    # Some accounts store Chat Completions too. Other makers' servers can refuse the field.
    if settings.provider == "openai" or is_openai_itself:
        options = OpenAIChatModelSettings(openai_store=False)
    if settings.provider == "openrouter" and settings.name.startswith("anthropic/"):
        # Anthropic caches only what is marked, through a gateway too.
        options = OpenRouterModelSettings(openrouter_cache_instructions=True, openrouter_cache_messages=True)
    return Connection(model, options, client.close)
