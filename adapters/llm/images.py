"""One picture from an OpenAI-compatible images endpoint."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, PositiveInt, ValidationError

from adapters.llm import meter
from adapters.llm.messages import Usage
from adapters.llm.prices import priced
from adapters.llm.settings import ProviderSettings
from adapters.redaction import redact
from adapters.text import one_line, printable

if TYPE_CHECKING:
    from httpx2 import AsyncClient
    from openai import AsyncOpenAI

# What a picture that never arrived is taken to have cost.
_UNSEEN_TOKENS = 4000
MAX_ANSWER_BYTES = 20_000_000
_SIGNATURES = {".png": rb"\x89PNG\r\n\x1a\n", ".jpg": rb"\xff\xd8\xff", ".webp": rb"RIFF....WEBP"}
_ALWAYS_BASE64 = ("gpt-image", "chatgpt-image")  # these refuse to be asked for it


class ImageSettings(ProviderSettings, frozen=True):
    provider: Literal["openai", "openai-compatible"]
    """A service that has `/images/generations`."""
    timeout_seconds: float = Field(180, gt=0, allow_inf_nan=False)
    """The time limit of one image."""
    per_ticket: PositiveInt = 10
    """The requests that one ticket may make, failed ones included."""

    @property
    def problem(self) -> str | None:
        if missing := self.missing:
            return f"the image model {self.name} {missing}"
        if variable := self.garbled_variable:
            return f"{variable} holds a character that no key has; set it again"
        return None


class ImageFailure(Exception):
    def __init__(self, cause: str, usage: Usage | None = None) -> None:
        super().__init__(one_line(printable(redact(cause)), 400))
        self.usage = usage  # if the endpoint did the work all the same


@dataclass(frozen=True)
class Picture:
    content: bytes
    suffix: str
    usage: Usage


class _Item(BaseModel):
    b64_json: str | None = None
    url: str | None = None


class _Tokens(BaseModel):
    input_tokens: int | None = Field(None, ge=0, le=10**8)
    output_tokens: int | None = Field(None, ge=0, le=10**8)


class _Answer(BaseModel):
    data: list[_Item] = Field(min_length=1)
    usage: _Tokens | None = None


async def generate(settings: ImageSettings, prompt: str, size: str | None) -> Picture:
    """Asks once. Raises ImageFailure."""
    settings.read_secrets()
    if settings.problem:
        raise ImageFailure(settings.problem)
    options: dict[str, Any] = {"size": size} if size else {}
    if not settings.name.rpartition("/")[2].startswith(_ALWAYS_BASE64):
        options["response_format"] = "b64_json"
    usage = None
    try:
        client, http = await asyncio.to_thread(_connect, settings)
        async with client, asyncio.timeout(settings.timeout_seconds):
            request = client.images.with_streaming_response.generate
            async with request(model=settings.name, prompt=redact(prompt), n=1, **options) as response:
                answer = _Answer.model_validate_json(await _capped(response.iter_bytes()))
            tokens = answer.usage or _Tokens()
            counts = (tokens.input_tokens or 0, tokens.output_tokens or 0)
            usage = priced(settings, *counts) if any(counts) else Usage(settings.name)  # some charge by the picture
            content = await _content(answer.data[0], settings, http)
        return Picture(content, _suffix(content), usage)
    except asyncio.CancelledError:
        await meter.record(usage or _estimate(settings, prompt))
        raise
    except Exception as error:  # the SDK's, its HTTP library's, and whatever an odd answer causes
        if usage is None and isinstance(error, TimeoutError):
            await meter.record(_estimate(settings, prompt))
        raise ImageFailure(f"{settings.name}: {_diagnosis(error, settings)}", usage) from None


def _estimate(settings: ImageSettings, prompt: str) -> Usage:
    return priced(settings, len(prompt) // 4, _UNSEEN_TOKENS)


def _connect(settings: ImageSettings) -> tuple["AsyncOpenAI", "AsyncClient"]:
    from openai import DefaultAsyncHttpxClient

    from adapters.llm.connect import openai_client

    http = DefaultAsyncHttpxClient(follow_redirects=False, timeout=None)
    return openai_client(settings).with_options(http_client=http, timeout=None), http


async def _content(item: _Item, settings: ImageSettings, http: "AsyncClient") -> bytes:
    from httpx2 import URL

    if item.b64_json or (item.url or "").startswith("data:"):
        return base64.b64decode((item.b64_json or item.url or "").rpartition(",")[2])
    if not item.url:
        raise ImageFailure("its answer holds no image")
    home = URL(settings.address)
    url = home.join(item.url)
    if (url.scheme, url.host, url.port) != (home.scheme, home.host, home.port):
        raise ImageFailure("it answered with a link to another host, which is not followed; it must return base64")
    async with http.stream("GET", url) as response:
        if not response.is_success:
            raise ImageFailure(f"the link in its answer gave HTTP {response.status_code}")
        return await _capped(response.aiter_bytes())


async def _capped(pieces: AsyncIterator[bytes]) -> bytes:
    content = bytearray()
    async for piece in pieces:
        content += piece
        if len(content) > MAX_ANSWER_BYTES:
            raise ImageFailure(f"its answer is larger than {MAX_ANSWER_BYTES:,} bytes; ask for a smaller size")
    return bytes(content)


def _suffix(content: bytes) -> str:
    for suffix, signature in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return suffix
    raise ImageFailure("what it sent is not a PNG, JPEG or WebP image")


def _diagnosis(error: Exception, settings: ImageSettings) -> str:
    from openai import APIConnectionError, APIStatusError

    match error:
        case ImageFailure():
            return str(error)
        case TimeoutError():
            return f"it did not answer in {settings.timeout_seconds:g} seconds"
        case APIStatusError(status_code=401):
            # Not in the provider's words, which often quote part of the key.
            return f"its key was refused; check {settings.key_variable or 'skills.images.api_key_env'}"
        case (
            APIStatusError(status_code=status, body={"message": message})
            | APIStatusError(status_code=status, body=message)
        ):
            return f"HTTP {status}: {message or 'no reason given'}"
        case APIConnectionError():
            return "the connection failed; check skills.images.base_url"
        case ValidationError():
            return "its answer holds no image"
        case _:
            return f"its answer could not be read ({type(error).__name__})"
