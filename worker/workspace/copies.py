"""A sub-agent's own copy of the workspace, and what is brought back from it. No sandbox is open on either side."""

import asyncio
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from adapters.disk import wait_for_room
from adapters.git import GitError
from worker import files
from worker.files import FileRefused
from worker.workspace import patches
from worker.workspace.checkout import Workspace
from worker.workspace.edits import COMPARE

RESULTS = "tasks"  # in the lead's scratch folder
PATCH = "changes.patch"
UNFINISHED = "unfinished-"
MAX_FILES = 50
"""Tools: the files that a sub-agent hands back from `$SCRATCH/out`."""
_OUT = "out"


class Copy:
    def __init__(self, lead: Workspace, run_id: int) -> None:
        self.workspace = Workspace(lead.root / "copies" / str(run_id), lead.settings, repos=lead.repos)
        self.workspace.masks = lead.masks
        self._new_files = self.workspace.edits.new_files
        self._lead = lead
        self._start = self.workspace.root / "start"  # the tree that its patch is against; written last
        self._saved_as = f"{UNFINISHED}{run_id}"
        self.is_restored = False  # it was made with the edits that an earlier copy saved

    @property
    def exists(self) -> bool:
        return self._start.exists()

    @classmethod
    def left_in(cls, lead: Workspace) -> list["Copy"]:
        """Those of tasks that were paused or cut short."""
        return [cls(lead, int(start.parent.name)) for start in lead.root.glob("copies/*/start")]

    async def make(self, inherited: Sequence[str]) -> list[str]:
        """Applies the patches of the tasks `inherited`, and returns those that did not apply."""
        try:
            await asyncio.to_thread(self._copy_folders, inherited)
            await wait_for_room(self._lead.root)  # or files may be missing
        except RecursionError:
            raise OSError("its folders are nested too deeply") from None
        misfits, tree = [], ""
        if self.workspace.git_dir.exists():
            await self.workspace.git.refresh_index()
            for name in inherited:
                try:
                    if patch := self._patch_of(name):
                        await patches.apply(self.workspace, patch)
                except (GitError, FileRefused):
                    misfits.append(name)
            await self._new_files.keep(self._new_files.recorded("written"))
            tree = await self.workspace.edits.tree()
            with suppress(GitError, FileRefused):
                if patch := self._patch_of(self._saved_as):
                    await patches.apply(self.workspace, patch)
                    self.is_restored = True
        self._start.write_text(tree)
        return misfits

    async def bring_back(self, name: str) -> list[str]:
        """Puts its patch and files in the lead's scratch folder, and names them. Raises if its edits are lost."""
        notes = await asyncio.to_thread(self._bring_files, name)
        if start := self._start.read_text():
            # Ignored files come back too, for the lead to decide on, unless a patch would add one that it has.
            written = self._new_files.recorded("written")
            await self._new_files.keep([path for path in written if not os.path.lexists(self._lead.files / path)])
            tree = await self.workspace.edits.tree(self._lead.edits.max_bytes)
            if patch := await self.workspace.edits.patch(start, tree, self._lead.max_patch_bytes):
                path = f"{RESULTS}/{name}/{PATCH}"
                await asyncio.to_thread(files.write, self._lead.scratch, path, patch, limit=self._lead.max_patch_bytes)
                notes.append(
                    f"Patch: $SCRATCH/{path} ({await self.workspace.git(*COMPARE, '--shortstat', start, tree)})"
                )
            if left_out := await self._new_files.left_out(self._lead.files):
                notes.append(left_out)
        return notes

    async def save(self) -> None:
        """Keeps an unfinished task's work in the lead's scratch folder, from which any host can make the copy again."""
        if self.exists:
            self.workspace.remove_stale_locks()
            forget_results(self._lead, self._saved_as)
            await self.bring_back(self._saved_as)

    async def remove(self) -> None:
        forget_results(self._lead, self._saved_as)
        await asyncio.to_thread(files.remove_tree, self.workspace.root)

    def _copy_folders(self, inherited: Sequence[str]) -> None:
        lead, own = self._lead, self.workspace
        files.remove_tree(own.root)
        _copy_tree(lead.files, own.files)
        _copy_tree(lead.scratch, own.scratch, leave_out=(RESULTS, _OUT))
        (own.scratch / _OUT).mkdir()
        for name in inherited:
            for path in files.listing(lead.scratch, f"{RESULTS}/{name}"):
                with suppress(FileRefused):
                    files.write(own.scratch, path, files.read(lead.scratch, path))
        saved = f"{RESULTS}/{self._saved_as}"
        for path in set(files.listing(lead.scratch, saved)) - {f"{saved}/{PATCH}"}:
            with suppress(FileRefused):
                files.write(own.scratch, _OUT + path.removeprefix(saved), files.read(lead.scratch, path))
        if lead.git_dir.exists():
            # Git never changes an object in place, and sandboxes get the folder read-only.
            for objects in (lead.git_dir / "objects", *lead.git_dir.glob("modules/*/objects")):
                shutil.copytree(objects, own.git_dir / objects.relative_to(lead.git_dir), copy_function=_link_or_copy)
            shutil.copytree(lead.git_dir, own.git_dir, ignore=shutil.ignore_patterns("objects"), dirs_exist_ok=True)

    def _patch_of(self, name: str) -> bytes:
        try:
            return files.read(self._lead.scratch, f"{RESULTS}/{name}/{PATCH}", limit=self._lead.max_patch_bytes)
        except FileRefused:
            return b""

    def _bring_files(self, name: str) -> list[str]:
        paths = files.listing(self.workspace.scratch, _OUT)
        notes = [f"Only the first {MAX_FILES} of its {len(paths)} files are kept."] if len(paths) > MAX_FILES else []
        for path in paths[:MAX_FILES]:
            kept = f"{RESULTS}/{name}/{path.removeprefix(f'{_OUT}/')}"
            try:
                files.write(self._lead.scratch, kept, files.read(self.workspace.scratch, path))
                notes.append(f"File: $SCRATCH/{kept}")
            except FileRefused as error:
                notes.append(f"A file could not be brought back: {error}")
        return notes


def forget_results(lead: Workspace, name: str) -> None:
    """An earlier task of the same name must not lend this one its patch."""
    folder = lead.scratch / RESULTS
    if not folder.is_symlink():
        files.remove_tree(folder / name)


def _copy_tree(source: Path, target: Path, leave_out: Sequence[str] = ()) -> None:
    def unwanted(folder: str, names: list[str]) -> list[str]:
        kinds = {name: stat.S_IFMT(Path(folder, name).lstat().st_mode) for name in names}
        special = [name for name, kind in kinds.items() if kind not in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)]
        return [*special, *(leave_out if folder == str(source) else ())]

    with suppress(shutil.Error):  # raised at the end, for files that a command has made unreadable
        shutil.copytree(source, target, symlinks=True, ignore=unwanted)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
