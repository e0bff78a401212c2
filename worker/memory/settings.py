"""The `[memory]` table."""

from pydantic import BaseModel


class MemorySettings(BaseModel, extra="forbid", frozen=True):
    pass
