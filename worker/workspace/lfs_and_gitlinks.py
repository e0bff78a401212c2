"""Submodules and Git LFS files, neither of which can be changed. Of an LFS file a checkout has only the pointer."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from adapters.git import Git, git_in
from adapters.text import counted, first_few, printable
from tickets.models.records import MAX_SUBMODULE_DEPTH, MAX_SUBMODULES, Submodule
from worker.files import FileRefused, is_folder, write_atomically
from worker.workspace.submodules import Submodules

_GITLINK = "160000"
_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
_MAX_POINTER_BYTES = 1024
_NAMED = 5
_REASONS = "empty-submodules.json"
_NOT_LISTED = (
    "The base branch's .gitmodules does not ask for it, its commit cannot be fetched, or it is past the limit of "
    f"{MAX_SUBMODULES} submodules, {MAX_SUBMODULE_DEPTH} deep."
)

Entries = dict[str, tuple[str, str]]  # each path's mode and object


def note_submodules(git: Git, submodules: Sequence[Submodule]) -> None:
    """Keeps the router's reasons for `describe`."""
    (git.git_dir / _REASONS).write_text(json.dumps({each.path: each.why_empty for each in submodules}))


async def describe(git: Git, commit: str) -> str:
    """What the model has to know about this checkout, if anything. Kept, since finding out lists every file."""
    kept = git.git_dir / f"placeholders-{commit}.json"
    if not kept.exists():
        entries = await _entries(git, commit)
        write_atomically(kept, json.dumps([_submodules(entries), await _in_lfs(git, commit, entries, entries)]))
    submodules, pointers = json.loads(kept.read_text())
    notes = await _describe_submodules(git, submodules) if submodules else []
    if pointers:
        notes.append(
            f"Git LFS holds {counted(len(pointers), 'file')}, of which you have only the pointers: {_some(pointers)}. "
            "You can move or delete such a file, but not edit or add one."
        )
    return " ".join(notes)


async def _describe_submodules(git: Git, paths: list[str]) -> list[str]:
    submodules, record = Submodules(git), git.git_dir / _REASONS
    present, reasons = submodules.present, json.loads(record.read_text()) if record.exists() else {}
    nested = [f"{path}/{each}" for path, pin in present.items() for each in await submodules.git_of(path).gitlinks(pin)]
    notes = [f"Submodules are checked out, and cannot be changed: {_some(list(present))}."] if present else []
    empty = defaultdict(list)
    for path in (*paths, *nested):
        if path not in present:
            empty[reasons.get(path) or _NOT_LISTED].append(path)
    if empty:
        notes.append("These submodules are empty folders, and cannot be changed.")
    for why, group in list(empty.items())[:_NAMED]:
        notes.append(f"{_some(group)}: {printable(why).removesuffix('.')}.")
    if rest := [path for group in list(empty.values())[_NAMED:] for path in group]:
        notes.append(f"Also {_some(rest)}.")
    return notes


async def refuse_damage(git: Git, tree: str) -> None:
    """For a `tree` that was made from HEAD and the files. Git passes over whatever is done to a submodule's folder."""
    assert git.work_tree
    before, proposed = await _entries(git, "HEAD"), await _entries(git, tree)
    submodules = Submodules(git)
    for path in _submodules(before):
        is_intact = is_folder if path in submodules.present else _is_empty_folder
        if not is_intact(git.work_tree / path) or proposed.get(path) != before[path]:
            raise FileRefused(
                f"{_some([path])} is a submodule, which Signalbox cannot change, move or remove. "
                "Make it an empty folder again, and say in your reply what a person has to do there."
            )
    if undone := await submodules.undo_edits():
        raise FileRefused(
            f"Files in the submodule {_some(undone)} had been changed, which no change can include, so they are now "
            "restored. Check that your change works without that, and propose it again. Say in your reply what a "
            "person has to change there."
        )
    changed = {
        path: blob
        for path, (mode, blob) in proposed.items()
        if mode.startswith("100") and before.get(path) != (mode, blob)
    }
    tracked = set(await _in_lfs(git, tree, proposed, changed))
    # A pointer that is new could name content that the server does not have. In a conflict, either side's will do.
    sides = [await _entries(git, parent) for parent in (await git("rev-parse", "HEAD^@")).split()] if tracked else []
    known = {blob for each in (before, *sides) for _, blob in each.values()}
    pointers = await _pointers(git, known.intersection(changed.values()))
    if raw := [path for path in sorted(tracked) if changed[path] not in pointers]:
        raise FileRefused(
            f"{_some(raw)} must be stored in Git LFS, which Signalbox cannot upload to. "
            "Undo that part, and say in your reply what a person has to add."
        )
    if bare := [path for path, blob in changed.items() if blob in pointers and path not in tracked]:
        raise FileRefused(
            f"{_some(bare)} is a Git LFS pointer where .gitattributes does not track one, so its content would be "
            "lost. Track that path, or move the file back."
        )


async def _entries(git: Git, tree: str) -> Entries:
    lines = (line.partition("\t") for line in await git.paths("ls-tree", "-r", "-z", tree))
    return {path: (fields[:6], fields.rpartition(" ")[2]) for fields, _, path in lines}


def _submodules(entries: Entries) -> list[str]:
    return [path for path, (mode, _) in entries.items() if mode == _GITLINK]


def _is_empty_folder(path: Path) -> bool:
    try:
        return not path.is_symlink() and not any(path.iterdir())
    except OSError:
        return False


async def _in_lfs(git: Git, tree: str, entries: Entries, paths: Collection[str]) -> list[str]:
    """Those of `paths` that the tree's own attributes give to LFS."""
    rules = "".join(f"{blob}\n" for path, (_, blob) in entries.items() if f"/{path}".endswith("/.gitattributes"))
    if not rules or b"filter=lfs" not in await git.raw("cat-file", "--batch", stdin=rules.encode()):
        return []
    with TemporaryDirectory(prefix="signalbox-") as folder:  # the workspace's repository overrides every filter
        await git_in(Path(folder), "init", "--quiet", "--bare", "--template=")
        plain, env = Git(Path(folder)), {"GIT_OBJECT_DIRECTORY": str(git.git_dir.absolute() / "objects")}
        await plain("read-tree", tree, env=env)
        listing = b"".join(os.fsencode(path) + b"\0" for path in paths)
        found = await plain.raw("check-attr", "--cached", "-z", "--stdin", "filter", stdin=listing, env=env)
    fields = found.split(b"\0")
    return [os.fsdecode(path) for path, value in zip(fields[::3], fields[2::3], strict=False) if value == b"lfs"]


async def _pointers(git: Git, blobs: Collection[str]) -> set[str]:
    small = [blob for blob, size in (await git.blob_sizes(blobs)).items() if size < _MAX_POINTER_BYTES]
    return {blob for blob, content in (await git.blobs(small)).items() if content.startswith(_POINTER)}


def _some(paths: Sequence[str]) -> str:
    return first_few(paths, _NAMED)
