"""The tables of the config that are the worker's."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveInt, StringConstraints

from adapters.mcp.settings import McpServer
from tickets.models.settings import WorkspaceSettings
from worker.memory.settings import MemorySettings
from worker.skills.settings import SkillSettings
from worker.web.settings import WebSettings

SandboxChoice = Literal["auto", "docker", "bubblewrap", "none"]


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


class Equipment(BaseModel, extra="forbid", frozen=True):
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
