"""Host access to folders that a sandbox can write. Nothing here follows a link out of one."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex

# Where a sandbox sees the checkout, the scratch folder and other repositories.
WORKSPACE = "/workspace"
SCRATCH = "/scratch"
SHARED = "/shared"  # the worker's scratch folder, in a sandbox that has another home
REPOS = "/repos"

MAX_FILE_BYTES = 5_000_000
"""Tools: a file that the file tools read or write."""
_OWNERS = 0o700
_MAX_SCRIPT_BYTES = 100_000


class FileRefused(Exception):
    """The message is for the model."""


class FileMissing(FileRefused):
    pass


class IsFolder(FileRefused):
    pass


def start_of(root: Path, path: str, size: int) -> bytes:
    with _opened(root, path, os.O_RDONLY) as descriptor:
        return os.read(descriptor, size)


def real_path(root: Path, path: str) -> str:
    """As git would name it."""
    return "/".join(_parts(root, path))


def read(root: Path, path: str, *, limit: int = MAX_FILE_BYTES) -> bytes:
    with _opened(root, path, os.O_RDONLY) as descriptor, os.fdopen(descriptor, "rb", closefd=False) as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise FileRefused(f"{path} is larger than {limit:,} bytes; use the shell.")
    return content


def write(root: Path, path: str, content: bytes, *, executable: bool = False, limit: int = MAX_FILE_BYTES) -> None:
    if len(content) > limit:
        raise FileRefused(f"The content is larger than {limit:,} bytes.")
    with (
        _opened(root, path, os.O_WRONLY | os.O_CREAT) as descriptor,
        os.fdopen(descriptor, "wb", closefd=False) as file,
    ):
        if executable:
            os.fchmod(descriptor, 0o755)
        file.truncate()
        file.write(content)
        file.flush()
        os.fsync(descriptor)  # the ledger is about to say that it was written


def delete(root: Path, path: str) -> None:
    *folders, name = _parts(root, path)
    with _entered(root, path, folders) as parent:
        os.unlink(name, dir_fd=parent)


def entries(root: Path, folder: str) -> list[str]:
    """The names in one folder, with a slash after those of folders."""
    with _entered(root, folder, _parts(root, folder, may_be_root=True)) as descriptor, os.scandir(descriptor) as found:
        return sorted(each.name + "/" * each.is_dir(follow_symlinks=False) for each in found if each.name != ".git")


def write_atomically(file: Path, text: str) -> None:
    """For the host's own records, where no sandbox writes. A crash leaves the old text or the new."""
    draft = file.with_suffix(".new")
    draft.write_text(text)
    draft.replace(file)


def listing(root: Path, folder: str) -> list[str]:
    """The files below `folder`, as paths from `root`. Links to folders are not entered."""
    real_root = root.resolve()
    top = real_root / folder
    if Path(os.path.realpath(top)) != top or not top.is_relative_to(real_root):
        return []
    return sorted(str(Path(parent, name).relative_to(real_root)) for parent, _, names in os.walk(top) for name in names)


def remove_tree(folder: Path) -> None:
    """Also what a command has made read-only, as Go does its module cache. No sandbox may be open on it."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    # What is left is opened and moved to the top, since it may lie deeper than Python recurses or a path reaches.
    pending = [folder]
    while pending:
        parent = pending.pop()
        with suppress(OSError):
            if is_folder(parent):
                parent.chmod(0o700)
                pending += [_lifted(each, folder) for each in list(parent.iterdir()) if is_folder(each)]
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _lifted(inner: Path, top: Path) -> Path:
    """Another user's stays where it is."""
    with suppress(OSError):
        inner.chmod(0o700)
        return inner.rename(top / token_hex(8))
    return inner


def _parts(root: Path, path: str, *, may_be_root: bool = False) -> tuple[str, ...]:
    """The path below `root`, with links that stay inside it resolved."""
    relative = "" if path == WORKSPACE else path.removeprefix(f"{WORKSPACE}/")
    real_root = root.resolve()
    try:
        real = Path(os.path.realpath(real_root / relative))
    except (OSError, ValueError):
        raise FileRefused(f"{path!r} is not a valid path.") from None
    if real == real_root and not may_be_root:
        raise IsFolder(f"{path} is not a file inside the workspace.")
    if not real.is_relative_to(real_root):
        raise FileRefused(f"{path} is not a file inside the workspace. Files of your own belong in $SCRATCH.")
    parts = real.relative_to(real_root).parts
    if ".git" in (part.lower() for part in parts):
        raise FileRefused(
            f"{path} is inside .git, which is read-only: Signalbox makes the commit from the files that you change. "
            "Read it with git, in the shell."
        )
    return parts


@contextmanager
def _entered(root: Path, path: str, folders: Sequence[str], *, create: bool = False) -> Iterator[int]:
    """Opens one name at a time and never through a link, so that a swap after `_parts` leads nowhere."""
    with ExitStack() as stack:
        try:
            stack.callback(os.close, current := os.open(root, os.O_RDONLY | os.O_DIRECTORY))
            for folder in folders:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(folder, dir_fd=current)
                current = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=current)
                stack.callback(os.close, current)
            yield current
        except OSError as error:
            kind = FileMissing if isinstance(error, FileNotFoundError) else FileRefused
            raise kind(f"{path}: {error.strerror}.") from None


@contextmanager
def _opened(root: Path, path: str, flags: int) -> Iterator[int]:
    *folders, name = _parts(root, path)
    with _entered(root, path, folders, create=bool(flags & os.O_CREAT)) as parent:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        descriptor = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644, dir_fd=parent)
        try:
            if not stat.S_ISREG(mode := os.fstat(descriptor).st_mode):
                raise (IsFolder if stat.S_ISDIR(mode) else FileRefused)(f"{path} is not a regular file.")
            yield descriptor
        finally:
            os.close(descriptor)


def below(root: Path, path: str) -> Path | None:
    """None if a link, or a file, lies on the way to it."""
    current = root
    for name in Path(path).parent.parts:
        current /= name
        if current.is_symlink() or (current.exists() and not current.is_dir()):
            return None
    return root / path


def copy_over(source: Path, target: Path, moved: tuple[Path, Path] | None = None) -> None:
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


def make_accessible(folder: Path) -> int:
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
