"""The `[skills]` table."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from adapters.llm.images import ImageSettings


class SkillSettings(BaseModel, extra="forbid", frozen=True):
    folders: tuple[Path, ...] = ()
    repository: bool = True
    builtin: bool = True
    disabled: tuple[str, ...] = ()
    images: ImageSettings | None = None

    def relative_to(self, home: Path) -> Self:
        return self.model_copy(update={"folders": tuple((home / each.expanduser()).resolve() for each in self.folders)})
