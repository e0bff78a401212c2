"""The `[web]` table."""

import os
from typing import Literal, Self

from pydantic import BaseModel, Field, IPvAnyNetwork, PositiveInt, model_validator

from adapters.hosts import EgressEntry

_USUAL_ADDRESSES = {"brave": "https://api.search.brave.com", "tavily": "https://api.tavily.com"}
_USUAL_KEYS = {"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY"}


class SearchSettings(BaseModel, extra="forbid", frozen=True):
    provider: Literal["searxng", "brave", "tavily"]
    base_url: str | None = Field(None, pattern=r"^https?://[^\s@?#]+$")
    # A pattern, so that a key pasted here by mistake is refused and not looked up or printed.
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    results: int = Field(8, ge=1, le=20)
    private_tickets: bool = False  # whether their queries may go to the provider too

    @model_validator(mode="after")
    def _needs_an_address(self) -> Self:
        if self.base_url is None and self.provider not in _USUAL_ADDRESSES:
            raise ValueError(f'provider "{self.provider}" needs base_url, such as "http://127.0.0.1:8888"')
        return self

    @property
    def address(self) -> str:
        return (self.base_url or _USUAL_ADDRESSES[self.provider]).rstrip("/")

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or _USUAL_KEYS.get(self.provider)

    @property
    def api_key(self) -> str | None:
        return os.environ.get(self.key_variable or "", "").strip() or None


class WebSettings(BaseModel, extra="forbid", frozen=True):
    egress: tuple[EgressEntry, ...] = ()
    internal_networks: tuple[IPvAnyNetwork, ...] = ()  # where a listed name may lead, besides public addresses
    ask: Literal["private", "public"] = "private"  # what is typed into `signalbox ask`, outside any repository
    trust_downloads: bool = False  # true lets what listed hosts send reach memory, and pass a waived change gate
    # For the commands of one run, in one turn.
    connections: PositiveInt = 64  # at once; more wait
    download_mb: PositiveInt = 4096
    upload_mb: PositiveInt = 64
    idle_seconds: float = Field(120, gt=0, allow_inf_nan=False)
    connection_seconds: float = Field(1800, gt=0, allow_inf_nan=False)
    fetch_seconds: float = Field(30, gt=0, allow_inf_nan=False)  # for a page with its redirects, or a search
    search: SearchSettings | None = None
