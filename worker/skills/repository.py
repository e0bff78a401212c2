"""Skills in one commit of a repository. They are read from git's objects, which no sandbox can change."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from adapters.git import Git
from worker.skills import document
from worker.skills.document import FILE_NAME, MAX_DOCUMENT_BYTES, Malformed
from worker.skills.skill import IS_LINK, MAX_SKILLS_IN_FOLDER, TOO_MANY, Member, Skill, SkillSource, Skipped, is_hidden

# The first wins a name. Each must lie under a protected path, or a waived gate would let a worker rewrite it.
FOLDERS = (".agents/skills", ".claude/skills")


@dataclass(frozen=True)
class _Blob:
    id: str
    mode: str
    size: int

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


_Home = dict[str, _Blob]  # by path within a skill's folder; "" if a file stands in the folder's place


async def _blobs(git: Git, commit: str) -> dict[str, _Blob]:
    blobs = {}
    for row in await git.paths("ls-tree", "-r", "-z", "--long", "--full-tree", commit, "--", *FOLDERS):
        details, _, path = row.partition("\t")
        mode, kind, object_id, size = details.split()
        if kind == "blob":
            blobs[path] = _Blob(object_id, mode, int(size))
    return blobs


async def read(git: Git, commit: str) -> list[Skill | Skipped]:
    blobs = await _blobs(git, commit)
    found: list[Skill | Skipped] = []
    for folder in FOLDERS:
        homes = _homes(folder, blobs)
        names = list(homes)[:MAX_SKILLS_IN_FOLDER]
        documents = (homes[name].get(FILE_NAME) for name in names)
        contents = await git.blobs([blob.id for blob in documents if blob and blob.size <= MAX_DOCUMENT_BYTES])
        found += [_skill(git, folder, name, homes[name], contents) for name in names]
        found += [Skipped(None, folder, TOO_MANY)] if len(homes) > len(names) else []
    # Repositories often link one agent's folder to another's. That loses nothing, and is not worth a warning.
    usable = {each.document.name for each in found if isinstance(each, Skill)}
    found += [Skipped(None, folder, IS_LINK) for folder in FOLDERS if folder in blobs and not usable]
    return [
        each for each in found if not (isinstance(each, Skipped) and each.problem == IS_LINK and each.name in usable)
    ]


def _homes(folder: str, blobs: dict[str, _Blob]) -> dict[str, _Home]:
    homes: dict[str, _Home] = defaultdict(dict)
    for path, blob in blobs.items():
        if path.startswith(f"{folder}/"):
            below = path.removeprefix(f"{folder}/")
            name, _, rest = below.partition("/")
            if (rest or blob.is_link) and not any(map(is_hidden, below.split("/"))):
                homes[name][rest] = blob
    return homes


def _skill(git: Git, folder: str, name: str, home: _Home, contents: dict[str, bytes]) -> Skill | Skipped:
    async def members() -> list[Member]:
        return [
            Member(path, each.size, each.mode == "100755", each.is_link, partial(git.raw, "cat-file", "blob", each.id))
            for path, each in home.items()
        ]

    file, blob = f"{folder}/{name}/{FILE_NAME}", home.get(FILE_NAME) or home.get("")
    try:
        if blob is None:
            raise Malformed(f"there is no such file; each folder needs a {FILE_NAME}, spelt so")
        if blob.is_link:
            raise Malformed(IS_LINK)
        document.check_size(blob.size)
        return Skill(SkillSource.REPOSITORY, file, contents[blob.id], document.parse(contents[blob.id], name), members)
    except Malformed as error:
        return Skipped(name, file, str(error), error.line)
