"""When and where a run began. It is kept with the workspace, so that the system prompt stays the same."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from adapters.redaction import redact
from adapters.text import one_line, printable
from worker.files import write_atomically
from worker.workspace.checkout import Workspace

MAX_TREE_CHARS = 300
"""Tools: the names at the top of the checkout, in the system prompt."""
_NAME_CHARS = 40
_RECORD = "orientation.json"


class Orientation(BaseModel, frozen=True):
    at: datetime
    system: str  # empty if no sandbox had been seen yet
    tree: str

    @staticmethod
    def is_recorded(workspace: Workspace) -> bool:
        return (workspace.root / _RECORD).exists()

    @classmethod
    def of(cls, workspace: Workspace, system: str) -> "Orientation":
        record = workspace.root / _RECORD
        with suppress(OSError, ValidationError):
            return cls.model_validate_json(record.read_bytes())
        found = cls(at=datetime.now(UTC), system=system, tree=_top_of(workspace.files))
        with suppress(OSError):
            write_atomically(record, found.model_dump_json())
        return found


def _top_of(folder: Path) -> str:
    """Folders first, and hidden names last."""
    names: list[str] = []
    with suppress(OSError), os.scandir(folder) as entries:
        names = [each.name + "/" * each.is_dir(follow_symlinks=False) for each in entries if each.name != ".git"]
    shown = ""
    for count, name in enumerate(sorted(names, key=lambda name: (name[0] == ".", name[-1] != "/", name.lower()))):
        name = one_line(printable(redact(name)), _NAME_CHARS)
        if len(shown) + len(name) > MAX_TREE_CHARS:
            return f"{shown}(and {len(names) - count:,} more)"
        shown += f"{name} "
    return shown.strip()
