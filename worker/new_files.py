"""Which of a checkout's untracked files belong to its change."""

import asyncio
import json
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from posixpath import basename
from typing import Literal

from adapters.git import Git, GitError
from adapters.text import one_line, printable
from worker.building.installed import Installed
from worker.litter import Litter

_HOW_TO_INCLUDE = "If one belongs in it, name it in `include` when the change is proposed."
_NAMED = 15
_SECONDS = 20

# Written by a file tool; to be taken whatever it is; left behind by the base commit's own checks.
Kind = Literal["written", "included", "by_checks"]


@dataclass(frozen=True)
class Sorted:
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

    def record(self, kind: Kind, paths: Iterable[str]) -> None:
        known, draft = self.recorded(kind), self._git.git_dir / f"{kind}.new"
        if new := set(paths) - known:
            draft.write_text(json.dumps(sorted(known | new)))
            draft.replace(draft.with_suffix(".json"))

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

    async def sort(self, removed: Collection[str]) -> Sorted:
        """`removed` are the tracked files that are gone. A new file of the same name was moved, and is no litter."""
        installed, included = Installed.read(self._git.git_dir), self.recorded("included")
        untracked = await self._git.paths("ls-files", "-z", "--others", "--exclude-standard")
        new = [path for path in untracked if not installed.holds(path)]
        meant, moved = self.recorded("written") | included, set(map(basename, removed))
        found: dict[str, str] = {}
        if doubtful := [path for path in new if path not in meant and basename(path) not in moved]:
            litter = Litter(self._files, await self.tracked_folders(), self.recorded("by_checks"))
            found = await asyncio.to_thread(litter.among, doubtful)
        return Sorted(sorted({*new, *included} - found.keys()), sorted(set(found.values())))

    async def tracked_folders(self) -> set[str]:
        return set(await self._git.paths("ls-tree", "-r", "-d", "-z", "--name-only", "HEAD"))

    async def left_out(self) -> str:
        """What the model is told when it proposes."""
        installed = Installed.read(self._git.git_dir)
        sorting = await self.sort(await self._git.paths("ls-files", "-z", "--deleted"))
        written = [path for path in self.recorded("written") - {*sorting.taken} if os.path.lexists(self._files / path)]
        by_setup = [path for path in written if installed.holds(path)]
        ignored = sorted((await self._ignore_rules(written)).keys() - by_setup)
        # Git names a folder as a whole if all that is in it is ignored.
        known = {
            str(each)
            for path in (*sorting.taken, *installed.paths, *ignored)
            for each in (path, *PurePosixPath(path).parents)
        }
        listed = await self._git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        rest = [path for path in listed if path.rstrip("/") not in known and not installed.holds(path)]
        litter = await asyncio.to_thread(Litter(self._files, await self.tracked_folders()).among, rest)
        ignored += [path for path in rest if path not in litter]
        return _told(ignored, by_setup, sorted({*sorting.litter, *litter.values()}))

    async def include(self, names: Collection[str]) -> None:
        """Each is a file or a folder."""
        if names:
            found = await self._git.paths("ls-files", "-z", "--others", "--", *names)
            self.record("included", (path for path in found if not path.endswith("/")))

    async def keep(self, paths: Collection[str]) -> None:
        """For the new files of a snapshot or a sub-agent, which are to travel on whatever their names."""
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
    reasons = {"ignored by git": ignored, "set-up's own": by_setup, "litter": litter}
    parts = [f"Left out of the change, as {why}: {named(paths)}." for why, paths in reasons.items() if paths]
    return " ".join([*parts, _HOW_TO_INCLUDE]) if parts else ""


def named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _NAMED:,} more" if paths[_NAMED:] else ""
    return ", ".join(one_line(printable(path), 200) for path in paths[:_NAMED]) + more
