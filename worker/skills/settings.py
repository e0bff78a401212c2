"""The `[skills]` table."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, field_validator

from adapters.llm.images import ImageSettings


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
