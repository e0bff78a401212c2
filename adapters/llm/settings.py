"""Which model to use, and where its key is."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveInt, model_validator

from adapters.llm.headers import PlainHeaders, SecretHeaders, is_sendable
from adapters.redaction import register_secret

Provider = Literal[
    "openai",
    "openai-responses",
    "openai-compatible",
    "anthropic",
    "deepseek",
    "openrouter",
    "ollama",
    "gemini",
    "azure",
    "bedrock",
    "vertex",
]

NO_MODEL = "no model is configured; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default] to the config"
OPENAI_ADDRESS = "https://api.openai.com/v1"
LOCAL_EMBEDDER = "Xenova/all-MiniLM-L6-v2"

USUAL_KEYS = {
    "openai": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
}
USUAL_ADDRESSES = {
    "openai": OPENAI_ADDRESS,
    "openai-responses": OPENAI_ADDRESS,
    "anthropic": "https://api.anthropic.com",
    "deepseek": "https://api.deepseek.com",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://127.0.0.1:11434/v1",
    "gemini": "https://generativelanguage.googleapis.com",
}
ADDRESS_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "openai-responses": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
    "azure": "AZURE_OPENAI_ENDPOINT",
    "bedrock": "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
}
USUAL_NAMES: dict[Provider, str] = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-6.1-terra"}
# What each cloud's own credential chain reads, where there is no key.
CLOUD_SECRETS = {
    "azure": ("AZURE_CLIENT_SECRET",),
    "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    "vertex": ("GOOGLE_APPLICATION_CREDENTIALS",),
}
CLOUD_VARIABLES = {
    "azure": ("AZURE_TENANT_ID", "AZURE_CLIENT_ID"),
    "bedrock": ("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION"),
    "vertex": ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
}
_EXTRAS = {
    "azure": ("azure", "azure.identity"),
    "bedrock": ("bedrock", "boto3"),
    "gemini": ("google", "google.genai"),
    "vertex": ("google", "google.genai"),
}
_ONLY_FOR = {"deployment": ("azure", "bedrock"), "region": ("bedrock", "vertex"), "project": ("vertex",)}


class Missing(NamedTuple):
    what: str
    fix: str
    variable: str | None = None

    def __str__(self) -> str:
        return f"has no {self.what}; {self.fix}"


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
    headers: PlainHeaders = Field(default_factory=dict)
    """Headers to add to each request, as in `{ X-Team = "payments" }`. A secret belongs in `headers_env`."""
    headers_env: SecretHeaders = Field(default_factory=dict)
    """Headers and the variables that hold their secret values, as in `{ X-Gateway-Key = "VARIABLE" }`."""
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

    @model_validator(mode="after")
    def _gives_each_header_once(self) -> Self:
        names = [name.lower() for name in (*self.headers, *self.headers_env)]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"the header {repeated} is given twice; remove one")
        return self

    def __hash__(self) -> int:
        return hash((self.provider, self.name))  # the tables of headers have none

    @property
    def address(self) -> str:
        """Empty where the cloud's SDK derives it from the region."""
        from_environment = read_variable(ADDRESS_VARIABLES.get(self.provider))
        return (self.base_url or from_environment or USUAL_ADDRESSES.get(self.provider, "")).rstrip("/")

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or USUAL_KEYS.get(self.provider)

    @property
    def api_key(self) -> str | None:
        return read_variable(self.key_variable)

    @property
    def uses_cloud_login(self) -> bool:
        return self.provider in CLOUD_SECRETS and not (self.api_key_env or self.api_key)

    @property
    def extra_headers(self) -> dict[str, str]:
        return self.headers | {name: read_variable(variable) or "" for name, variable in self.headers_env.items()}

    @property
    def secret_variables(self) -> tuple[str, ...]:
        return (*filter(None, [self.key_variable]), *self.headers_env.values(), *CLOUD_SECRETS.get(self.provider, ()))

    def read_secrets(self) -> dict[str, str]:
        """Those that are set, which are redacted from now on."""
        values = {name: value for name in self.secret_variables if (value := read_variable(name))}
        for value in values.values():
            register_secret(value)
            register_secret(value.partition(" ")[2])  # what follows a scheme such as Bearer
        return values

    @property
    def garbled_variable(self) -> str | None:
        """The HTTP library would refuse its value too, but by quoting it in a form that redaction does not know."""
        sent = (self.key_variable, *self.headers_env.values())
        return next((name for name in sent if not is_sendable(read_variable(name) or "")), None)

    @property
    def missing(self) -> Missing | None:
        """What to set or install before it can be called."""
        needed = {variable: f"value for the header {name}" for name, variable in self.headers_env.items()}
        if self.key_variable and not self.uses_cloud_login:
            needed = {self.key_variable: "key"} | needed
        for variable, what in needed.items():
            if read_variable(variable) is None:
                return Missing(what, f"set {variable}", variable)
        if self.provider == "azure" and not self.address:
            return Missing("address", f"set base_url or {ADDRESS_VARIABLES['azure']} to the resource's endpoint")
        extra, module = _EXTRAS.get(self.provider, ("", ""))
        if extra and (self.provider != "azure" or self.uses_cloud_login) and not _is_installed(module):
            fix = f'run pip install ".[{extra}]" in Signalbox\'s source folder and environment, then restart'
            what = f'SDK, since the extra "{extra}" is not installed'
            return Missing(what, f"set {self.key_variable}, or {fix}" if self.provider == "azure" else fix)
        return None


class ModelSettings(ProviderSettings, frozen=True):
    provider: Provider
    """Use `openai-compatible` for Kimi, vLLM and llama.cpp. Behind a proxy, `openai` uses Chat Completions unless
    reasoning needs the Responses API, which `openai-responses` always uses. `vertex` serves Gemini and Claude."""
    deployment: str | None = Field(None, min_length=1)
    """What requests call the model, if not `name`: an Azure deployment, or the ARN of a Bedrock inference profile."""
    region: str | None = Field(None, pattern=r"^[a-z0-9-]+$")
    """For `bedrock` and `vertex`. Unset, the cloud's own settings give it, and Vertex falls back to `global`."""
    project: str | None = Field(None, pattern=r"^[a-z0-9][a-z0-9.:-]*$")
    """For `vertex`, the project's id. Unset, `GOOGLE_CLOUD_PROJECT` or the credentials give it."""
    reasoning: Literal["off", "low", "medium", "high"] | None = None
    """How hard the model thinks. Unset, the provider decides. `doctor` and the log say where it cannot be had."""
    context_tokens: int | None = Field(None, ge=8_000)
    """The model's window. Unset, it is a well-known model's own up to 200,000, and otherwise 128,000. Too high costs
    one refused request, except on Ollama, which silently drops what does not fit."""
    max_output_tokens: PositiveInt | None = None
    """The cap on one reply. Unset, none is sent, except that Anthropic gets the model's maximum."""
    silence_seconds: float = Field(300, gt=0, allow_inf_nan=False)
    """How long a reply's stream may bring nothing before the request is given up and tried again. Unset, it is
    `timeout_seconds` where that is raised."""
    vision: bool | None = None
    """Whether the model can see images. Unset, it is sent them until it refuses one."""

    @model_validator(mode="after")
    def _has_only_its_provider_s_keys(self) -> Self:
        for key, providers in _ONLY_FOR.items():
            if getattr(self, key) and self.provider not in providers:
                raise ValueError(f"{key} is only for provider {' or '.join(providers)}; remove it")
        return self

    @property
    def speaks_anthropic(self) -> bool:
        """Whether requests go to Anthropic's Messages API, wherever it is served."""
        return self.provider == "anthropic" or (self.provider == "vertex" and self.name.startswith("claude"))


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
        if self.provider == "local" and (self.base_url or self.api_key_env or self.extra_headers):
            fix = 'a server is "openai-compatible"'
            raise ValueError(f'provider "local" takes no base_url or api_key_env, and no headers; {fix}')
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
    def for_chat(self) -> list[ModelSettings]:
        return list(filter(None, (self.for_work, self.triage, self.subagent, self.summary, self.fallback)))

    @property
    def key_files(self) -> list[Path]:
        is_used = any(each.provider == "vertex" and each.uses_cloud_login for each in self.for_chat)
        return [Path(path)] if is_used and (path := read_variable("GOOGLE_APPLICATION_CREDENTIALS")) else []

    @property
    def problem(self) -> str | None:
        """What to set before any model can be called."""
        if self.for_work is None:
            return NO_MODEL
        for settings in self.for_chat:
            if missing := settings.missing:
                return f"the model {settings.name} {missing}"
        return None


def read_variable(name: str | None) -> str | None:
    return os.environ.get(name or "", "").strip() or None


def _is_installed(module: str) -> bool:
    """Without importing it, which start-up would pay for."""
    return bool(find_spec(module.partition(".")[0]) and find_spec(module))


def _from_environment() -> ModelSettings | None:
    for provider, name in USUAL_NAMES.items():
        if read_variable(USUAL_KEYS[provider]):
            return ModelSettings(provider=provider, name=os.environ.get("SIGNALBOX_MODEL") or name)
    return None
