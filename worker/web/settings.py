"""The `[web]` table."""

import os
from typing import Literal, Self

from pydantic import BaseModel, Field, IPvAnyNetwork, PositiveInt, model_validator

from adapters.hosts import EgressEntry

_USUAL_ADDRESSES = {"brave": "https://api.search.brave.com", "tavily": "https://api.tavily.com"}
_USUAL_KEYS = {"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY"}


class SearchSettings(BaseModel, extra="forbid", frozen=True):
    provider: Literal["searxng", "brave", "tavily"]
    """The search service. SearXNG must have `json` among its `search.formats`."""
    base_url: str | None = Field(None, pattern=r"^https?://[^\s@?#]+$")
    """The service's address. SearXNG requires it."""
    # A pattern, so that a key pasted here by mistake is refused and not looked up or printed.
    api_key_env: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    """The variable that holds the key. Unset, it is `BRAVE_API_KEY` or `TAVILY_API_KEY`."""
    results: int = Field(8, ge=1, le=20)
    """The hits for one query."""
    private_tickets: bool = False
    """`true` lets private tickets send queries to the provider too."""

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
    """The hosts that commands, checks and `fetch` may reach. Any ticket can send anything to them."""
    internal_networks: tuple[IPvAnyNetwork, ...] = ()
    """Private networks to which a listed name may lead. This opens nothing by itself."""
    ask: Literal["private", "public"] = "private"
    """`"public"` lets `signalbox ask` search and fetch any public site, when it runs outside a repository."""
    trust_downloads: bool = False
    """`true` lets a ticket that has downloaded from a listed host add to memory and keep a waived change gate."""
    # For the commands of one run, in one turn.
    connections: PositiveInt = 64
    """The connections that one turn, sub-agent, set-up or run of the checks has at once. More wait."""
    download_mb: PositiveInt = 4096
    """The data that each of those may receive."""
    upload_mb: PositiveInt = 64
    """The data that each of those may send."""
    idle_seconds: float = Field(120, gt=0, allow_inf_nan=False)
    """How long a connection may be silent."""
    connection_seconds: float = Field(1800, gt=0, allow_inf_nan=False)
    """How long any connection may last."""
    fetch_seconds: float = Field(30, gt=0, allow_inf_nan=False)
    """The time limit of one search, or of one page with its redirects."""
    search: SearchSettings | None = None
    """Turns on the tool `web_search`. Its provider need not be in `egress`."""
