"""Notes for the model on changes to a workspace, kept beside it until the ledger has them.

A change on disk shows only once, so a crash before the commit would leave the model unaware of, say, a conflict.
After a crash just behind the commit, it is told twice.
"""

from contextlib import suppress

from worker.workspace.checkout import Workspace

_FILE = "untold"


def keep(workspace: Workspace, news: str | None) -> str:
    """Returns `news`, after any that an earlier turn did not commit."""
    file, earlier = workspace.root / _FILE, ""
    with suppress(OSError):
        earlier = file.read_text(errors="replace")
    if news:
        with suppress(OSError), file.open("a", errors="replace") as kept:  # a full disk must not silence it
            kept.write(f"{news} ")
    return f"{earlier}{news or ''}".strip()


def clear(workspace: Workspace) -> None:
    (workspace.root / _FILE).unlink(missing_ok=True)
