"""A skill, wherever it is kept."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from worker.skills.document import Document

MAX_SKILLS_IN_FOLDER = 200
"""Skills: the skills in one folder."""
TOO_MANY = f"only the first {MAX_SKILLS_IN_FOLDER} skills of a folder are read"
IS_LINK = "it is a link, and links are not followed; put the real thing here"


class SkillSource(StrEnum):
    OPERATOR = "operator"
    REPOSITORY = "repository"
    BUILTIN = "builtin"


@dataclass(frozen=True)
class Member:
    """A file in a skill's folder."""

    path: str
    size: int
    is_executable: bool
    is_link: bool
    read: Callable[[], Awaitable[bytes]]


@dataclass(frozen=True)
class Skill:
    source: SkillSource
    file: str
    content: bytes  # of its SKILL.md
    document: Document
    members: Callable[[], Awaitable[Sequence[Member]]]


@dataclass(frozen=True)
class Skipped:
    name: str | None  # None for a whole folder of skills
    file: str
    problem: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.problem}" if self.name else f"{self.file}: {self.problem}"


def is_hidden(name: str) -> bool:
    """Hidden files are where a skill's author keeps keys."""
    return name.startswith(".") or name in ("__pycache__", "node_modules")
