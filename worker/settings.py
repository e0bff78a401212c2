"""The tables of the config that are the worker's."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, IPvAnyNetwork, PositiveInt, StringConstraints, field_validator, model_validator

from adapters.hostnames import EgressEntry
from adapters.llm.images import ImageSettings
from adapters.mcp.settings import McpServer
from tickets.memory.facts import Caps
from tickets.models.settings import WorkspaceSettings

SandboxChoice = Literal["auto", "docker", "bubblewrap", "none"]
_USUAL_ADDRESSES = {"brave": "https://api.search.brave.com", "tavily": "https://api.tavily.com"}
_USUAL_KEYS = {"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY"}


class WorkerSettings(BaseModel, extra="forbid", frozen=True):
    sandbox: SandboxChoice = "auto"
    """`"auto"` takes the first of Docker and bubblewrap that works. `"none"` runs commands unconfined."""
    slots: PositiveInt = 8
    """How many tickets run at once."""
    repo_slots: PositiveInt | None = None
    """How many slots one repository may hold; unset, all but one. With one repository, set it to `slots`."""
    image: str = Field("python:3.13-bookworm", min_length=1)
    """The image of the Docker sandbox."""
    memory_mb: int = Field(2048, ge=32)
    """The memory of one sandbox, swap included."""
    cpus: float = Field(2, ge=0.01, allow_inf_nan=False)  # the kernel's smallest quota
    """The CPU quota of one sandbox."""
    processes: int = Field(2048, ge=16)
    """The processes and threads of one sandbox. Each Node process has about a dozen threads."""
    file_mb: PositiveInt = 1024
    """The size of one file that a command writes."""
    disk_mb: PositiveInt = 20_480
    """A ticket's use of the disk, with its checks and its sub-agents' copies."""
    disk_files: PositiveInt = 2_000_000
    """A ticket's files and folders, counted in the same way."""
    tmp_mb: PositiveInt = 512
    """The size of each of `/tmp` and `/dev/shm`, which are held in memory."""
    command_seconds: float = Field(600, gt=0, allow_inf_nan=False)
    """The time limit of one command or check."""
    setup_seconds: float = Field(1200, gt=0, allow_inf_nan=False)
    """The time limit of all the commands of one set-up."""
    setup_cache_mb: int = Field(10_240, ge=0)
    """The size of the cache of set-ups. The entries used longest ago go first."""
    output_mb: PositiveInt = 64
    """A command that prints more than this is ended."""
    output_bytes: int = Field(16_000, ge=200)
    """How much of a result the model is shown, as head and tail. The rest is saved in `$SCRATCH/output`."""
    subagents: PositiveInt = 4
    """How many sub-agents a ticket runs at once."""
    judge_every: int = Field(25, ge=0)
    """The steps between two checks for drift; up to four times as many with an embedder. 0 turns the judge off."""


class MemorySettings(BaseModel, extra="forbid", frozen=True):
    enabled: bool = True
    """`false` turns off remembering, recalling and learning. `signalbox memory` still works."""
    learn: bool = True
    """`false` spares the model call that draws facts from each finished ticket."""
    recall_tokens: int = Field(500, ge=0, le=20_000)
    """The tokens of facts in a ticket's first step. With 0, a worker has to search for facts."""
    facts_per_ticket: int = Field(20, ge=1, le=1_000)
    """The new facts that one ticket may store."""
    facts_per_repo: int = Field(500, ge=1, le=5_000)
    """Past this many, the least confident fact is dropped, but never the operator's. A search reads them all."""
    similarity: float = Field(0.2, ge=0, le=1)
    """The least cosine similarity that is a match. Raise it if every search finds every fact."""

    @property
    def is_learning(self) -> bool:
        return self.enabled and self.learn

    @property
    def caps(self) -> Caps:
        return Caps(self.facts_per_ticket, self.facts_per_repo)


class SkillSettings(BaseModel, extra="forbid", frozen=True):
    folders: tuple[Path, ...] = ()
    """Folders that hold skills, or are one, relative to the config file. They are read at each turn."""
    repository: bool = True
    """`false` ignores every repository's skills."""
    builtin: bool = True
    """`false` ignores the skills that ship with Signalbox."""
    disabled: tuple[str, ...] = ()
    """The names of skills to leave out, from any source."""
    images: ImageSettings | None = None
    """Turns on the tool `generate_image`. Its prompts pass no gate."""

    @field_validator("disabled")
    @classmethod
    def _as_skills_are_named(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name.strip().lower() for name in names)

    @field_validator("folders")
    @classmethod
    def _are_paths(cls, folders: tuple[Path, ...]) -> tuple[Path, ...]:
        try:
            return tuple(each.expanduser() for each in folders)
        except RuntimeError:
            raise ValueError('"~" is followed by an unknown user; write "~/folder"') from None

    def relative_to(self, home: Path) -> Self:
        return self.model_copy(update={"folders": tuple((home / each).resolve() for each in self.folders)})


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
    """The data that one turn, sub-agent, set-up or run of the checks may receive."""
    upload_mb: PositiveInt = 64
    """The data that one turn, sub-agent, set-up or run of the checks may send."""
    idle_seconds: float = Field(120, gt=0, allow_inf_nan=False)
    """How long a connection may be silent."""
    connection_seconds: float = Field(1800, gt=0, allow_inf_nan=False)
    """How long any connection may last."""
    fetch_seconds: float = Field(30, gt=0, allow_inf_nan=False)
    """The time limit of one search, or of one page with its redirects."""
    search: SearchSettings | None = None
    """Turns on the tool `web_search`. Its provider need not be in `egress`."""


class WorkerConfig(BaseModel, extra="forbid", frozen=True):
    worker: WorkerSettings = WorkerSettings()
    """How many tickets run at once, and the sandbox of their commands."""
    workspaces: WorkspaceSettings = WorkspaceSettings()
    """The sizes and lifetimes of checkouts, changes and snapshots."""
    web: WebSettings = WebSettings()
    """What workers can reach on the network. By default, they reach nothing."""
    skills: SkillSettings = SkillSettings()
    """Where workers' skills come from."""
    memory: MemorySettings = MemorySettings()
    """What tickets learn, and what later tickets are told."""
    mcp: dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]{0,19}$")], McpServer] = Field(
        default_factory=dict
    )
    """MCP servers. A name has up to 20 lower-case letters, digits and hyphens."""
