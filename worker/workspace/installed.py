"""What set-up has put in a checkout. It is recorded in the git directory, which no sandbox can write."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_RECORD = "installed.json"
_HEADING = b"# Written by set-up\n"


@dataclass(frozen=True)
class Installed:
    key: str | None = None  # none while it is incomplete
    paths: frozenset[str] = frozenset()
    rewritten: tuple[str, ...] = ()  # lock files that it had to bring up to date

    @classmethod
    def read(cls, git_dir: Path) -> "Installed":
        try:
            key, paths, *rewritten = json.loads((git_dir / _RECORD).read_bytes())
        except FileNotFoundError:
            return cls()
        return cls(key, frozenset(paths), tuple(rewritten))

    def write(self, git_dir: Path) -> None:
        draft = git_dir / f"{_RECORD}.new"
        with draft.open("w") as file:
            json.dump([self.key, sorted(self.paths), *self.rewritten], file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(git_dir / _RECORD)
        # Only for the worker's own `git status`: a .gitignore can overrule this file, but not `holds`.
        exclude = git_dir / "info" / "exclude"
        patterns = (
            b"/" + re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", os.fsencode(path)) + b"\n"
            for path in self.paths
            if "\n" not in path
        )
        exclude.write_bytes(exclude.read_bytes().partition(_HEADING)[0] + _HEADING + b"".join(patterns))

    def holds(self, path: str) -> bool:
        """Whether this untracked path is set-up's, and so no part of any change."""
        return bool(self.paths) and any(
            str(each) in self.paths for each in (PurePosixPath(path), *PurePosixPath(path).parents)
        )
