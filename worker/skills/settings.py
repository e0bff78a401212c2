"""The `[skills]` table."""

from pydantic import BaseModel


class SkillSettings(BaseModel, extra="forbid", frozen=True):
    pass
