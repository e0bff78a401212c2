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
    slots: PositiveInt = 8
    repo_slots: PositiveInt | None = None  # the most that one repository holds; unset, all but one
    image: str = Field("python:3.13-bookworm", min_length=1)  # for docker
    memory_mb: int = Field(2048, ge=32)
    cpus: float = Field(2, ge=0.01, allow_inf_nan=False)  # the kernel's smallest quota
    processes: int = Field(2048, ge=16)  # threads count, and each Node process has about a dozen
    file_mb: PositiveInt = 1024
    disk_mb: PositiveInt = 20_480  # for a ticket's workspace, with its checks and its sub-agents' copies
    disk_files: PositiveInt = 2_000_000
    tmp_mb: PositiveInt = 512  # for each of /tmp and /dev/shm, which are held in memory
    command_seconds: float = Field(600, gt=0, allow_inf_nan=False)
    setup_seconds: float = Field(1200, gt=0, allow_inf_nan=False)  # for all of a repository's `setup`
    setup_cache_mb: int = Field(10_240, ge=0)
    output_mb: PositiveInt = 64  # a command that prints more is ended
    output_bytes: int = Field(16_000, ge=200)  # shown to the model, as head and tail
    subagents: PositiveInt = 4  # at once, for each ticket
    judge_every: int = Field(25, ge=0)  # steps; four times as many with an embedder. 0 turns the judge off


class Equipment(BaseModel, extra="forbid", frozen=True):
    worker: WorkerSettings = WorkerSettings()
    workspaces: WorkspaceSettings = WorkspaceSettings()
    web: WebSettings = WebSettings()
    skills: SkillSettings = SkillSettings()
    memory: MemorySettings = MemorySettings()
    mcp: dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]{0,19}$")], McpServer] = Field(
        default_factory=dict
    )
