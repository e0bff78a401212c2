"""Amazon Bedrock, through its Converse API."""

from collections.abc import AsyncGenerator, Generator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import Any

import boto3
from anyio import to_thread
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import NoCredentialsError, NoRegionError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.models.bedrock import BedrockConverseModel, BedrockModelSettings
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.settings import ModelSettings as RequestSettings
from pydantic_ai.tools import ToolDefinition

from adapters.llm.connection import Connection
from adapters.llm.settings import ModelSettings, read_variable
from adapters.redaction import register_secret

_KEPT_CONNECTIONS = 100
# Bedrock refuses a history with calls in it unless some tool is offered.
_NO_TOOL = ToolDefinition(name="none", description="No tool is available now, so do not call this.")


def connect(settings: ModelSettings) -> Connection:
    # Of AWS's two variables for the region, boto3 reads only the other.
    session = boto3.Session(region_name=settings.region or read_variable("AWS_REGION"))
    config = Config(
        signature_version="v4" if settings.uses_cloud_login else UNSIGNED,
        retries={"total_max_attempts": 1},
        read_timeout=settings.timeout_seconds,
        max_pool_connections=_KEPT_CONNECTIONS,
    )
    try:
        client = session.client("bedrock-runtime", endpoint_url=settings.address or None, config=config)
    except NoRegionError:
        raise ValueError("it has no region: set region, or AWS_REGION") from None
    options = BedrockModelSettings(cache=True)
    if settings.deployment:
        options["bedrock_inference_profile"] = settings.deployment
    if not settings.uses_cloud_login:
        options["extra_headers"] = {"Authorization": f"Bearer {settings.api_key}"}

    def log_in() -> None:
        if (credentials := session.get_credentials()) is None:
            raise NoCredentialsError
        current = credentials.get_frozen_credentials()
        register_secret(current.secret_key, replaces=f"AWS key for {settings.name}")
        register_secret(current.token, replaces=f"AWS token for {settings.name}")

    async def close() -> None:
        client.close()

    model = _Converse(settings.name, provider=BedrockProvider(bedrock_client=client))
    return Connection(model, options, close, log_in if settings.uses_cloud_login else None)


class _Converse(BedrockConverseModel):
    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: RequestSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        with _own_thread():
            return await super().request(messages, model_settings, _with_a_tool(messages, model_request_parameters))

    @asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: RequestSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: Any = None,
    ) -> AsyncGenerator[StreamedResponse]:
        parameters = _with_a_tool(messages, model_request_parameters)
        with _own_thread():
            async with super().request_stream(messages, model_settings, parameters, run_context) as stream:
                with _interruptible(vars(stream)["_event_stream"]._raw_stream):
                    yield stream


def _with_a_tool(messages: list[ModelMessage], parameters: ModelRequestParameters) -> ModelRequestParameters:
    has_calls = any(isinstance(each, ModelResponse) and each.tool_calls for each in messages)
    return replace(parameters, function_tools=[_NO_TOOL]) if has_calls and not parameters.function_tools else parameters


@contextmanager
def _own_thread() -> Generator[None]:
    """boto3 holds a thread throughout a reply. The console shares those 40 threads, so each reply adds its own."""
    threads = to_thread.current_default_thread_limiter()
    threads.total_tokens += 1
    try:
        yield
    finally:
        threads.total_tokens -= 1


@contextmanager
def _interruptible(body: Any) -> Generator[None]:
    """For a gateway's body that is not chunked, which boto3 reads 64 KB at a time and the library cannot abandon."""
    if not body.chunked:
        body.stream = lambda: iter(body.read1, b"")
    try:
        yield
    finally:
        with suppress(ValueError, RuntimeError, OSError):  # it has been read to its end
            body.shutdown()
