"""Finished set-ups on disk, shared by every process of an installation."""

import os
from collections.abc import Collection, Iterable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path, PurePosixPath
from secrets import token_hex

from pydantic import BaseModel, ValidationError

from worker import file_locks, files
from worker.files import is_folder
from worker.workspace.checkout import Workspace
from worker.workspace.installed import Installed
from worker.workspace.litter import is_a_tools_own

_MAX_SINGLE_FILES = 1_000  # in a folder; git slows down with each name that it is told to pass over
_LOCK_CHARS = 3  # keys that begin alike share a lock, so lock files never have to be removed


class Manifest(BaseModel, frozen=True):
    source: str = ""  # the base branch's commit that it was run on, or the one ticket that it was run for
    size: int = 0
    notes: tuple[str, ...] = ()  # of the steps whose fallback was needed
    log: str = ""  # kept only if there are any
    rewritten: tuple[str, ...] = ()  # lock files, whose new content is in the home folder
    has_build: bool = False  # it holds something that was built from the sources
    met_outage: bool = False  # a fallback was needed while a registry was down
    is_unconfined: bool = False  # so it ran at the entry's own path, and not at a mount point


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def key(self) -> str:
        return self.folder.name.partition("-")[0]

    @property
    def files(self) -> Path:
        """What set-up added to the checkout, each under its number in `paths`."""
        return self.folder / "files"

    @property
    def home(self) -> Path:
        return self.folder / "home"

    @property
    def workspace(self) -> Workspace:
        """Where set-up runs."""
        return Workspace(self.folder / "workspace")

    @property
    def paths(self) -> list[str]:
        return [os.fsdecode(path) for path in (self.folder / "paths").read_bytes().split(b"\0") if path]

    @property
    def manifest(self) -> Manifest | None:
        """None unless its set-up succeeded."""
        try:
            return Manifest.model_validate_json(self._manifest_file.read_bytes())
        except (OSError, ValidationError):
            return None

    def keep(self, paths: list[str], manifest: Manifest) -> None:
        built = self.workspace
        self.files.mkdir()
        for number, path in enumerate(paths):
            (built.files / path).rename(self.files / str(number))
        built.scratch.rename(self.home)
        files.remove(built.root)
        (self.folder / "paths").write_bytes(b"\0".join(map(os.fsencode, paths)))
        self._manifest_file.write_text(
            manifest.model_copy(update={"size": files.make_accessible(self.folder)}).model_dump_json()
        )

    def install(self, workspace: Workspace, own_files: Iterable[str]) -> list[str]:
        """Replaces what an earlier set-up put there, and never one of `own_files`. Returns the paths that it added."""
        taken = {str(each) for path in own_files for each in (path, *PurePosixPath(path).parents)}
        before, manifest = Installed.read(workspace.git_dir), self.manifest or Manifest()
        sources, opened = dict[str, Path](), list[str]()
        for number, path in enumerate(self.paths):
            _take_apart(path, self.files / str(number), taken, sources, opened)
        moved = (self.workspace.root, workspace.root) if manifest.is_unconfined else None
        # Recorded first, so that a crash leaves nothing that could pass for the worker's edit.
        Installed(None, before.paths.union(sources)).write(workspace.git_dir)
        for path in sorted(before.paths.union(sources, opened) - taken):
            if target := files.below(workspace.files, path):
                files.remove(target)
                if path in sources:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    files.copy_over(sources[path], target, moved)
        for path in opened:  # some are empty
            if (target := files.below(workspace.files, path)) and not os.path.lexists(target):
                target.mkdir(parents=True)
        files.copy_over(self.home, workspace.scratch, moved)
        Installed(self.key, frozenset(sources), manifest.rewritten).write(workspace.git_dir)
        self.folder.touch()
        return [path for path in self.paths if path not in taken]

    def discard(self) -> None:
        with suppress(OSError):  # the next sweep tries again
            self._manifest_file.unlink(missing_ok=True)  # first, so that half of it is never taken for the whole
            files.remove(self.folder)

    @property
    def _manifest_file(self) -> Path:
        return self.folder / "manifest.json"


def _take_apart(path: str, source: Path, taken: Collection[str], sources: dict[str, Path], opened: list[str]) -> None:
    """Into single files where it can, so that others beside them can be part of a change."""
    pending = [(path, source)]
    while pending:
        path, source = pending.pop()
        if is_folder(source) and (path in taken or _is_plain_folder(path, source)):
            opened.append(path)
            pending += [(f"{path}/{each.name}", each) for each in source.iterdir()]
        elif path not in taken:
            sources[path] = source


def _is_plain_folder(path: str, source: Path) -> bool:
    if is_a_tools_own(source, PurePosixPath(path).name) or os.path.lexists(source / ".git"):
        return False
    sizes = accumulate(len(inner) + len(names) for _, inner, names in os.walk(source))
    return all(size <= _MAX_SINGLE_FILES for size in sizes)


class Cache:
    def __init__(self, data_dir: Path, max_bytes: int) -> None:
        self._folder = data_dir / "setups"
        self._max_bytes = max_bytes

    def locked(self, key: str, seconds: float) -> AbstractAsyncContextManager[None]:
        """Held while an entry is looked for, built or copied. Raises TimeoutError."""
        return file_locks.held(self._lock_of(key), seconds, "another ticket's set-up has not finished")

    def find(self, key: str, sources: Collection[str]) -> Entry | None:
        entries = map(Entry, self._folder.glob(f"{key}-*"))
        return next((each for each in entries if (manifest := each.manifest) and manifest.source in sources), None)

    def begin(self, key: str) -> Entry:
        """Always a new folder, since a container can outlive a crash and go on writing the old one."""
        entry = Entry(self._folder / f"{key}-{token_hex(4)}")
        entry.folder.mkdir()
        return entry

    def sweep(self, unused_since: float = 0) -> None:
        """Removes what crashes left, and the entries used longest ago until the rest fit. Spares those in use."""
        used = {}
        for folder in self._folder.glob("*-*"):
            with suppress(FileNotFoundError):
                used[Entry(folder)] = folder.stat().st_mtime
        room = self._max_bytes
        for entry in sorted(used, key=lambda each: -used[each]):
            with file_locks.attempt(self._lock_of(entry.key)) as is_held:
                manifest = entry.manifest
                if is_held and (manifest is None or manifest.size > room or used[entry] < unused_since):
                    entry.discard()
                elif manifest:
                    room -= manifest.size

    def _lock_of(self, key: str) -> Path:
        return self._folder / "locks" / key[:_LOCK_CHARS]
