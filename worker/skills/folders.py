"""Skills in a folder on this machine: the operator's, and the package's own."""

import asyncio
import os
import stat
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from worker import files
from worker.files import FileRefused
from worker.skills import document
from worker.skills.document import FILE_NAME, Malformed
from worker.skills.skill import IS_LINK, MAX_SKILLS_IN_FOLDER, TOO_MANY, Member, Skill, SkillSource, Skipped, is_hidden

BUILTIN = Path(__file__).with_name("builtin")
_MAX_WALKED_FILES = 10_000


def read(folder: Path, source: SkillSource) -> list[Skill | Skipped]:
    """`folder` holds skills, or is one."""
    try:
        if os.path.lexists(folder / FILE_NAME):
            return [_skill(folder, source)]
        homes = sorted(each for each in folder.iterdir() if not is_hidden(each.name) and each.is_dir())
    except OSError as error:
        return [Skipped(None, str(folder), f"{error.strerror}; correct skills.folders")]
    surplus = [Skipped(None, str(folder), TOO_MANY)] if len(homes) > MAX_SKILLS_IN_FOLDER else []
    return [*(_skill(home, source) for home in homes[:MAX_SKILLS_IN_FOLDER]), *surplus]


def _skill(home: Path, source: SkillSource) -> Skill | Skipped:
    file = home / FILE_NAME
    try:
        status = file.lstat()
        if stat.S_ISLNK(status.st_mode):
            raise Malformed(IS_LINK)
        document.check_size(status.st_size)
        content = files.read(home, FILE_NAME)
        return Skill(source, str(file), content, document.parse(content, home.name), partial(_members, home))
    except Malformed as error:
        return Skipped(home.name, str(file), str(error), error.line)
    except FileRefused as error:
        return Skipped(home.name, str(file), str(error))
    except OSError as error:
        return Skipped(home.name, str(file), f"{error.strerror}; each folder needs a {FILE_NAME}, spelt so")


async def _members(home: Path) -> list[Member]:
    try:
        return await asyncio.to_thread(lambda: list(islice(_walk(home), _MAX_WALKED_FILES)))
    except OSError as error:
        raise FileRefused(f"The skill's folder cannot be read: {error.strerror}.") from None


def _walk(home: Path) -> Iterator[Member]:
    for parent, folders, names in os.walk(home):
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        for name in (*folders, *sorted(names)):
            file = Path(parent, name)
            status, path = file.lstat(), file.relative_to(home).as_posix()
            if not (is_hidden(name) or stat.S_ISDIR(status.st_mode)):
                content = partial(asyncio.to_thread, files.read, home, path)
                yield Member(path, status.st_size, bool(status.st_mode & 0o100), stat.S_ISLNK(status.st_mode), content)
