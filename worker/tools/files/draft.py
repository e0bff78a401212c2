"""What a patch does to each file, worked out and checked before any is written."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from worker import files
from worker.files import FileMissing, FileRefused
from worker.tools.base import ToolContext
from worker.tools.files.writing import EMPTY, require_sound
from worker.workspace import patch_text
from worker.workspace.patch_text import FilePatch
from worker.workspace.text_file import TextFile, text_of


@dataclass(frozen=True)
class _Change:
    name: str
    before: bytes | None  # none if there is no such file
    after: bytes | None
    is_executable: bool = False


class Draft:
    def __init__(self, context: ToolContext) -> None:
        self.changes: dict[str, _Change] = {}  # by where the file is on this machine
        self.done: list[str] = []
        self._context = context

    def add(self, patch: FilePatch) -> None:
        source, target = patch.source, patch.target
        if source is None:
            assert target
            old = self._text(target) if self._change(target).after else EMPTY  # Codex lets it replace a file
            if old.text and not patch.hunks:
                raise FileRefused("It would be added as an empty file, but it is there already.")
            self._put(target, old, old.rewritten(patch_text.created(patch)))
            self.done.append(f"wrote {target}")
            return
        if (change := self._change(source)).after is None:
            raise FileMissing(f"{source}: No such file or directory.")
        if target:
            old = self._text(source)
            new = patch_text.applied(patch.hunks, old, self._context.environment.workspace.masks)
            is_move = self._place(target) != self._place(source)
            if is_move and self._change(target).after is not None:
                raise FileRefused(f"It would replace {target}.")
            self._put(target, old, new, is_executable=is_move and change.is_executable)
            self.done.append(f"moved {source} to {target}" if is_move else f"edited {target}")
            if not is_move:
                return
        else:
            self.done.append(f"deleted {source}")
        root, path = self._context.locate(source)
        if (root / path.removeprefix(f"{files.WORKSPACE}/")).is_symlink():
            raise FileRefused("It is a link. Move or delete it in the shell.")
        self.changes[self._place(source)] = replace(change, after=None)

    def write(self) -> None:
        """Deletions come last, so that a crash loses no text."""
        written = []
        try:
            for change in sorted(self.changes.values(), key=lambda each: each.after is None):
                if change.after != change.before:
                    written.append(change)
                    self._store(change, change.after)
        except FileRefused as error:
            for change in written:
                with suppress(FileRefused):
                    self._store(change, change.before)
            raise FileRefused(f"No file is changed. {error}") from None

    def _store(self, change: _Change, content: bytes | None) -> None:
        root, path = self._context.locate(change.name)
        if content is None:
            files.delete(root, path)
        else:
            is_new = None in (change.before, change.after)  # a file that stays keeps its mode
            files.write(root, path, content, executable=change.is_executable and is_new)

    def _put(self, name: str, old: TextFile, new: TextFile, *, is_executable: bool = False) -> None:
        require_sound(self._context, name, old, new)
        change = self._change(name)
        changed = replace(change, after=new.content, is_executable=is_executable or change.is_executable)
        self.changes[self._place(name)] = changed

    def _text(self, name: str) -> TextFile:
        return text_of(self._change(name).after or b"", name)

    def _change(self, name: str) -> _Change:
        if (place := self._place(name)) not in self.changes:
            try:
                content = files.read(*self._context.locate(name))
                self.changes[place] = _Change(name, content, content, os.access(place, os.X_OK))
            except FileMissing:
                self.changes[place] = _Change(name, None, None)
        return self.changes[place]

    def _place(self, name: str) -> str:
        root, path = self._context.locate(name, to_write=True)
        return str(root / files.real_path(root, path))
