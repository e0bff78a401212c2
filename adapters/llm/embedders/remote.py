"""An OpenAI-compatible `/embeddings` endpoint."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, NonNegativeInt, ValidationError

from adapters.llm import meter
from adapters.llm.embedding import Embedded, Embedder, Vector, embeddable, normalised
from adapters.llm.prices import priced
from adapters.llm.settings import EmbeddingSettings

if TYPE_CHECKING:
    from openai import AsyncOpenAI

# Text Embeddings Inference refuses more, unless told otherwise.
_BATCH = 32


class _Item(BaseModel):
    index: int = 0  # Gemini leaves out a zero
    embedding: list[float]


class _Spent(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None


class _Answer(BaseModel):
    data: list[_Item]
    usage: _Spent | None = None


class RemoteEmbedder(Embedder):
    def __init__(self, settings: EmbeddingSettings) -> None:
        self._secrets = settings.read_secrets()
        self.name = settings.name
        self._settings = settings
        self._client: AsyncOpenAI | None = None
        self._loading = asyncio.Lock()

    async def embed_counted(self, texts: Sequence[str]) -> Embedded:
        vectors: list[Vector] = []
        tokens = 0
        for start in range(0, len(texts), _BATCH):
            async with self._loading:
                earlier, self._secrets = self._secrets, self._settings.read_secrets()
                if self._client and self._secrets != earlier:
                    await self._client.close()
                    self._client = None
                self._client = self._client or await asyncio.to_thread(self._connect)
            batch, spent = await self._request(self._client, list(map(embeddable, texts[start : start + _BATCH])))
            vectors += batch
            tokens += spent or _estimate(texts[start : start + _BATCH])
        return Embedded(vectors, priced(self._settings, tokens) if tokens else None)

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    def _connect(self) -> "AsyncOpenAI":
        from adapters.llm.connect import openai_client
        from adapters.llm.failures import failure

        settings = self._settings
        if missing := settings.missing:
            raise failure(settings, f"it {missing}", is_transient=False)
        try:
            return openai_client(settings)
        except Exception as error:
            raise failure(settings, f"it cannot be set up ({error})", is_transient=False) from None

    async def _request(self, client: "AsyncOpenAI", texts: list[str]) -> tuple[list[Vector], int]:
        from adapters.llm.failures import explained, may_be_charged

        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                # Floats, because not every server knows base64, which the SDK would ask for.
                raw = await client.embeddings.with_raw_response.create(
                    model=self.name, input=texts, encoding_format="float"
                )
            return _read(raw.content, len(texts))
        except asyncio.CancelledError:
            await meter.record(priced(self._settings, _estimate(texts)))
            raise
        except Exception as error:
            if may_be_charged(cause := _as_model_error(self.name, error)):
                await meter.record(priced(self._settings, _estimate(texts)))
            raise explained(self._settings, cause) from error


def _estimate(texts: Sequence[str]) -> int:
    return sum(len(embeddable(text)) for text in texts) // 4 + 1


def _read(body: bytes, count: int) -> tuple[list[Vector], int]:
    try:
        answer = _Answer.model_validate_json(body)
    except ValidationError:
        raise ValueError("it holds no list of vectors") from None
    vectors = [normalised(item.embedding) for item in sorted(answer.data, key=lambda item: item.index)]
    if len(vectors) != count or len(set(map(len, vectors))) != 1:
        raise ValueError(f"it does not hold {count} vectors of one size")
    spent = answer.usage or _Spent()
    return vectors, spent.prompt_tokens or spent.total_tokens or 0


def _as_model_error(name: str, error: Exception) -> Exception:
    """So that a failure reads as it does for any other model."""
    import openai
    from pydantic_ai import exceptions

    if isinstance(error, openai.APIStatusError):
        return exceptions.ModelHTTPError(error.status_code, name, error.body, headers=error.response.headers)
    if isinstance(error, openai.APIConnectionError):
        is_unsent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout")
        cause = str(error.__cause__ or "") or error.message
        return exceptions.ModelConnectionError(name, cause, phase="connect" if is_unsent else None)
    return error
