"""Which model to use, and where its key is."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveInt, model_validator

Provider = Literal["openai", "openai-responses", "openai-compatible", "anthropic", "deepseek", "openrouter", "ollama"]

NO_MODEL = "no model is configured; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default] to the config"
OPENAI_ADDRESS = "https://api.openai.com/v1"
LOCAL_EMBEDDER = "Xenova/all-MiniLM-L6-v2"

USUAL_KEYS = {
    "openai": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
}
USUAL_ADDRESSES = {
    "openai": OPENAI_ADDRESS,
    "openai-responses": OPENAI_ADDRESS,
    "anthropic": "https://api.anthropic.com",
    "deepseek": "https://api.deepseek.com",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://127.0.0.1:11434/v1",
}
ADDRESS_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "openai-responses": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
}
USUAL_NAMES: dict[Provider, str] = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-6.1-terra"}


class Price(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """In dollars for a million tokens."""

    input: NonNegativeFloat
    """The price of input tokens."""
    output: NonNegativeFloat
    """The price of output tokens."""
    cached: NonNegativeFloat | None = None
    """The price of cached input tokens. Unset, it is the same as `input`."""


class ProviderSettings(BaseModel, extra="forbid", frozen=True, str_strip_whitespace=True):
    provider: str
    name: str = Field(min_length=1)
    """The provider's name for the model. OpenRouter's names have the form `vendor/model`."""
    base_url: str | None = Field(None, pattern=r"^https?://")
    """The provider's address, if it is not the usual one. `openai-compatible` requires it."""
    # A pattern, so that a key pasted here by mistake is refused and not looked up or printed.
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The name of the variable that holds the key, if it is not the provider's usual one."""
    timeout_seconds: float = Field(600, gt=0, allow_inf_nan=False)
    """The time limit of one whole request."""
    price: Price | None = None
    """Dollars for a million tokens. Unset, a built-in list is used, and a model that it lacks is unpriced."""

    @model_validator(mode="after")
    def _needs_an_address(self) -> Self:
        if self.provider == "openai-compatible" and self.base_url is None:
            raise ValueError('provider "openai-compatible" needs base_url, such as "http://127.0.0.1:8000/v1"')
        return self

    @model_validator(mode="after")
    def _needs_a_vendor(self) -> Self:
        if self.provider == "openrouter" and "/" not in self.name:
            raise ValueError(f'provider "openrouter" needs the vendor in the name, as in "VENDOR/{self.name}"')
        return self

    @property
    def address(self) -> str:
        from_environment = os.environ.get(ADDRESS_VARIABLES.get(self.provider, ""), "").strip()
        return (self.base_url or from_environment or USUAL_ADDRESSES[self.provider]).rstrip("/")

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or USUAL_KEYS.get(self.provider)

    @property
    def api_key(self) -> str | None:
        return os.environ.get(self.key_variable or "", "").strip() or None


class ModelSettings(ProviderSettings, frozen=True):
    provider: Provider
    """Use `openai-compatible` for Gemini, Kimi, vLLM and llama.cpp. `openai` uses Chat Completions at any address but
    OpenAI's, so use `openai-responses` to keep reasoning behind a proxy."""
    context_tokens: int = Field(128_000, ge=8_000)
    """The model's window. Too high costs one refused request, except on Ollama, which silently drops what does not
    fit."""
    max_output_tokens: PositiveInt | None = None
    """The cap on one reply. Unset, none is sent, except that Anthropic gets the model's maximum."""
    silence_seconds: float = Field(300, gt=0, allow_inf_nan=False)
    """How long a reply's stream may bring nothing before the request is given up and tried again."""
    vision: bool | None = None
    """Whether the model can see images. Unset, it is sent them until it refuses one."""


class EmbeddingSettings(ProviderSettings, frozen=True):
    provider: Literal["local", "openai", "openai-compatible", "openrouter", "ollama"]
    """`local` needs the `embeddings` extra, and downloads `Xenova/all-MiniLM-L6-v2` (90 MB, English) unless `name` or
    `folder` is given. The others are servers that have `/embeddings`."""
    folder: Path | None = None
    """For `local`, a folder with `model.onnx`, `tokenizer.json` and `tokenizer_config.json`, so that nothing is
    downloaded. It is absolute, or relative to `data_dir`."""
    timeout_seconds: float = Field(30, gt=0, allow_inf_nan=False)
    """The longest wait for one request, or for a local model to load and answer."""

    @model_validator(mode="before")
    @classmethod
    def _local_needs_no_name(cls, table: Any) -> Any:
        if isinstance(table, dict) and table.get("provider") == "local":
            return {"name": Path(str(table.get("folder") or "")).name or LOCAL_EMBEDDER} | table
        return table

    @model_validator(mode="after")
    def _is_local_or_remote(self) -> Self:
        if self.provider == "local" and (self.base_url or self.api_key_env):
            raise ValueError('provider "local" takes no base_url or api_key_env; a server is "openai-compatible"')
        if self.provider != "local" and self.folder:
            raise ValueError('folder is only for provider "local"')
        return self


class Models(BaseModel, extra="forbid", frozen=True):
    default: ModelSettings | None = None
    """The worker's model. Unset, `ANTHROPIC_API_KEY` or `OPENAI_API_KEY` chooses one."""
    triage: ModelSettings | None = None
    """Decides what a message needs. Unset, the default does."""
    subagent: ModelSettings | None = None
    """Does delegated tasks. Unset, the default does."""
    summary: ModelSettings | None = None
    """Summarises older steps, judges drift and learns facts. Unset, the default does."""
    fallback: ModelSettings | None = None
    """Stands in when another chat model fails. Prompts are sized for the smaller of the two windows."""
    embedding: EmbeddingSettings | None = None
    """Detects drift early, and searches memory by meaning. A server is sent parts of goals, steps and facts."""

    @property
    def for_work(self) -> ModelSettings | None:
        return self.default or _from_environment()

    @property
    def problem(self) -> str | None:
        """What to set before any model can be called."""
        if self.for_work is None:
            return NO_MODEL
        for settings in filter(None, (self.for_work, self.triage, self.subagent, self.summary, self.fallback)):
            if settings.key_variable and settings.api_key is None:
                return f"the model {settings.name} has no key; set {settings.key_variable}"
        return None


def _from_environment() -> ModelSettings | None:
    for provider, name in USUAL_NAMES.items():
        if os.environ.get(USUAL_KEYS[provider], "").strip():
            return ModelSettings(provider=provider, name=os.environ.get("SIGNALBOX_MODEL") or name)
    return None
