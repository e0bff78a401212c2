"""Copies and removes what a sandbox wrote, following no link on either side. No sandbox is open on either."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from worker.files import is_folder, remove_tree

_OWNERS = 0o700
_MAX_SCRIPT_BYTES = 100_000


def below(root: Path, path: str) -> Path | None:
    """None if a link, or a file, lies on the way to it."""
    current = root
    for name in Path(path).parent.parts:
        current /= name
        if current.is_symlink() or (current.exists() and not current.is_dir()):
            return None
    return root / path


def lay_over(source: Path, target: Path, moved: tuple[Path, Path] | None = None) -> None:
    """Copies, and never links: what a ticket does to its files must not change the cache's.

    `moved` is a folder that links and scripts name, and what they are to name in its place.
    """
    old, new = map(os.fsencode, moved or ("", ""))
    pending = [(source, target)]
    while pending:
        source, target = pending.pop()
        status = source.lstat()
        if stat.S_ISDIR(status.st_mode):
            if not is_folder(target):
                remove(target)
                target.mkdir()
            target.chmod(status.st_mode & 0o777 | _OWNERS)
            pending += [(each, target / each.name) for each in source.iterdir()]
        elif stat.S_ISLNK(status.st_mode):
            remove(target)
            target.symlink_to(os.fsdecode(os.fsencode(source.readlink()).replace(old, new)))
        elif stat.S_ISREG(status.st_mode):
            remove(target)
            if moved and status.st_size <= _MAX_SCRIPT_BYTES and b"\0" not in (text := source.read_bytes()):
                target.write_bytes(text.replace(old, new))
            else:
                shutil.copyfile(source, target)
            target.chmod(status.st_mode & 0o777)
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # Python checks its bytecode by date


def remove(path: Path) -> None:
    if is_folder(path):
        remove_tree(path)
    else:
        path.unlink(missing_ok=True)


def open_up(folder: Path) -> int:
    """Lets the daemon into all of it, since Go makes its modules read-only. Returns the bytes that it takes on disk."""
    size, pending = 0, [folder]
    while pending:
        path = pending.pop()
        with suppress(FileNotFoundError):
            status = path.lstat()
            size += max(status.st_size, status.st_blocks * 512)
            if stat.S_ISDIR(status.st_mode):
                path.chmod(status.st_mode & 0o777 | _OWNERS)
                pending += path.iterdir()
            elif stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IRUSR:
                path.chmod(status.st_mode & 0o777 | stat.S_IRUSR)
    return size
