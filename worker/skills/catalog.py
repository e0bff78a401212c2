"""Every skill that a ticket could use, and how they are listed for the model."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from adapters.git import Git, GitError
from adapters.redaction import redact
from adapters.text import one_line, printable
from worker.settings import SkillSettings
from worker.skills import folders, repository
from worker.skills.document import MAX_DESCRIPTION_CHARS
from worker.skills.skill import Skill, SkillSource, Skipped

MAX_LISTING_BYTES = 4_000
"""Skills: the list of skills in the prompt. Descriptions are shortened first."""
_DESCRIPTION_CHARS = (MAX_DESCRIPTION_CHARS, 500, 300, 200, 120)
_MORE = 'There are more. The name "" lists them all.'


@dataclass(frozen=True)
class Catalog:
    skills: list[Skill]
    skipped: list[Skipped]


async def gather(settings: SkillSettings, base: tuple[Git, str] | None = None) -> Catalog:
    """The operator wins a name, then the repository's `base` commit, then the package."""
    found: list[Skill | Skipped] = []
    for folder in settings.folders:
        found += await asyncio.to_thread(folders.read, folder, SkillSource.OPERATOR)
    if base and settings.repository:
        try:
            found += await repository.read(*base)
        except GitError as error:
            found.append(Skipped(None, "the base branch", str(error)))
    if settings.builtin:
        found += await asyncio.to_thread(folders.read, folders.BUILTIN, SkillSource.BUILTIN)
    winners: dict[str, Skill] = {}
    for each in found:
        if isinstance(each, Skill) and each.document.name not in settings.disabled:
            winners.setdefault(each.document.name, each)
    return Catalog(
        [skill for skill in winners.values() if skill.document.is_for_models],
        [each for each in found if isinstance(each, Skipped) and each.name not in settings.disabled],
    )


def listing(skills: Collection[Skill]) -> str:
    """Shortens every description before it leaves any skill out."""
    for limit in _DESCRIPTION_CHARS:
        if len((text := whole_listing(skills, limit)).encode()) <= MAX_LISTING_BYTES:
            return text
    kept = text.encode()[: MAX_LISTING_BYTES - len(_MORE)].rpartition(b"\n")[0].decode()
    return f"{kept}\n{_MORE}"


def whole_listing(skills: Iterable[Skill], limit: int = MAX_DESCRIPTION_CHARS) -> str:
    documents = (skill.document for skill in skills)
    return "\n".join(
        f"{redact(each.name)}: {one_line(printable(redact(each.description)), limit)}" for each in documents
    )
