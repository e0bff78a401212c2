"""Which of a checkout's untracked files belong to its change."""

import asyncio
import json
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from posixpath import basename
from typing import Literal

from adapters.git import Git, GitError
from adapters.text import first_few
from worker.files import FileRefused, write_atomically
from worker.workspace.installed import Installed
from worker.workspace.litter import CACHES, LitterFinder, is_by_product

_HOW_TO_INCLUDE = "If one belongs in it, name it in `include` when the change is proposed."
_NAMED = 15
_SECONDS = 20

# Written by a file tool; to be taken whatever it is; left behind by the base commit's own checks.
Kind = Literal["written", "included", "by_checks"]


@dataclass(frozen=True)
class Classified:
    taken: list[str]
    litter: list[str]


class NewFiles:
    """Its records are in the git directory, which no sandbox can write."""

    def __init__(self, git: Git) -> None:
        assert git.work_tree
        self._git = git
        self._files = git.work_tree

    def recorded(self, kind: Kind) -> set[str]:
        record = self._git.git_dir / f"{kind}.json"
        return set(json.loads(record.read_bytes())) if record.exists() else set()

    def record(self, kind: Kind, paths: Iterable[str], *, anew: bool = False) -> None:
        known = self.recorded(kind)
        if (paths := {*paths} if anew else {*paths, *known}) != known:
            write_atomically(self._git.git_dir / f"{kind}.json", json.dumps(sorted(paths)))

    async def note_written(self, paths: Collection[str]) -> str:
        """Returns what the model must know about them. A sandbox may be open."""
        if not (paths and self._git.git_dir.exists()):
            return ""
        self.record("written", paths)
        installed, included = Installed.read(self._git.git_dir), self.recorded("included")
        rules = await self._ignore_rules([path for path in paths if path not in included])
        by_setup = [path for path in rules if installed.holds(path)]
        ignored = [path for path, source in rules.items() if basename(source) == ".gitignore" and path not in by_setup]
        self.record("included", rules.keys() - {*by_setup, *ignored})  # only our own list of litter names these
        return _told(ignored, by_setup)

    async def classify(self, changed: Collection[str]) -> Classified:
        """`changed` are tracked files. A new file with the name of one that is gone was moved, and is no litter."""
        removed = {path for path in changed if not os.path.lexists(self._files / path)}
        installed, included = Installed.read(self._git.git_dir), self.recorded("included")
        untracked = await self._git.paths("ls-files", "-z", "--others", "--exclude-standard")
        new = [path for path in untracked if not installed.holds(path)]
        meant, moved = self.recorded("written") | included, set(map(basename, removed))
        found = {path: path for path in changed if is_by_product(path) and path not in removed and path not in meant}
        if doubtful := [path for path in new if path not in meant and basename(path) not in moved]:
            litter = LitterFinder(self._files, await self.tracked_folders(), self.recorded("by_checks"))
            found |= await asyncio.to_thread(litter.among, doubtful)
        return Classified(sorted({*new, *included} - found.keys()), sorted(set(found.values())))

    async def tracked_folders(self) -> set[str]:
        return set(await self._git.paths("ls-tree", "-r", "-d", "-z", "--name-only", "HEAD"))

    async def left_out(self, original: Path | None = None) -> str:
        """What the model is told when it proposes. Of a copy, only what its `original` lacks."""
        installed = Installed.read(self._git.git_dir)
        classified = await self.classify(await self._git.paths("ls-files", "-z", "--modified"))
        written = [
            path for path in self.recorded("written") - {*classified.taken} if os.path.lexists(self._files / path)
        ]
        by_setup = [path for path in written if installed.holds(path)]
        ignored = sorted((await self._ignore_rules(written)).keys() - by_setup)
        # Git names a folder as a whole if all that is in it is ignored.
        known = {
            str(each)
            for path in (*classified.taken, *installed.paths, *ignored)
            for each in (path, *PurePosixPath(path).parents)
        }
        listed = await self._git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        rest = [path for path in listed if path.rstrip("/") not in known and not installed.holds(path)]
        litter = await asyncio.to_thread(LitterFinder(self._files, await self.tracked_folders()).among, rest)
        ignored += [path for path in rest if path not in litter]
        groups = (ignored, by_setup, sorted({*classified.litter, *litter.values()}))
        if original is None:
            return _told(*groups)
        own = [path for group in groups for path in group if not os.path.lexists(original / path)]
        return f"Left out of its patch, as ignored or litter: {named(own)}." if own else ""

    async def include(self, names: Collection[str]) -> None:
        """Each is a file, or a folder, which is taken without the litter in it."""
        for name in names:
            if not os.path.lexists(self._files / name):
                raise FileRefused(f"`include` names {named([name])}, which is no file or folder in the checkout.")
            found = await self._git.paths("ls-files", "-z", "--others", "--modified", "--", name)
            outer = {name, *map(str, PurePosixPath(name).parents)}
            inside = [path for path in found if path != name]
            litter = await asyncio.to_thread(LitterFinder(self._files, outer).among, inside)
            self.record("included", (path for path in found if path not in litter and not path.endswith("/")))

    async def keep(self, paths: Collection[str]) -> None:
        """For the files of a snapshot or a sub-agent, which are to travel on whatever their names."""
        if paths:
            self.record("written", paths)
            self.record("included", await self._ignore_rules(paths))

    async def _ignore_rules(self, paths: Collection[str]) -> dict[str, str]:
        """For each that is untracked and ignored, the file whose rule says so."""
        listing = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
        git, env = replace(self._git, time_limit=_SECONDS), {"GIT_LITERAL_PATHSPECS": "0"}
        try:
            output = await git.raw("check-ignore", "-z", "--verbose", "--stdin", stdin=listing, env=env)
        except GitError:  # which is also how it says that none is
            return {}
        fields = [os.fsdecode(field) for field in output.split(b"\0")]
        found = zip(fields[::4], fields[2::4], fields[3::4], strict=False)
        return {path.removeprefix("./"): source for source, rule, path in found if not rule.startswith("!")}


def _told(ignored: list[str], by_setup: list[str], litter: Sequence[str] = ()) -> str:
    litter = [path for path in litter if PurePosixPath(path).name not in CACHES]  # nobody would miss these
    reasons = {"ignored by git": ignored, "set-up's own": by_setup, "litter": litter}
    parts = [f"Left out of the change, as {why}: {named(paths)}." for why, paths in reasons.items() if paths]
    return " ".join([*parts, _HOW_TO_INCLUDE]) if parts else ""


def named(paths: Sequence[str]) -> str:
    return first_few(paths, _NAMED)
