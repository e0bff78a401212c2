"""The `[worker]` table."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

SandboxChoice = Literal["auto", "docker", "bubblewrap", "none"]


class WorkerSettings(BaseModel, extra="forbid", frozen=True):
    sandbox: SandboxChoice = "auto"
    slots: PositiveInt = 8
    image: str = Field("python:3.13-bookworm", min_length=1)  # for docker
    memory_mb: int = Field(2048, ge=32)
    cpus: PositiveFloat = 2
    processes: int = Field(512, ge=16)
    file_mb: PositiveInt = 1024
    command_seconds: PositiveFloat = 600
    output_bytes: int = Field(16_000, ge=200)  # shown to the model, as head and tail
