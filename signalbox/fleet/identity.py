"""A host's name. It is kept with the workspaces, because what a ticket returns to is the disk."""

import fcntl
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from signalbox.errors import Problem

_NAME = re.compile(r"[\w-]{1,80}", re.ASCII)


@contextmanager
def held(data_dir: Path) -> Iterator[str]:
    path = data_dir / "host"
    try:
        file = path.open("a+b", buffering=0)
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}; set data_dir to a writable folder") from None
    with file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise Problem(f"another `signalbox work` is using {data_dir}; give each a data_dir of its own") from None
        file.seek(0)
        if (name := _name_in(file.read())) is None:
            machine = re.sub(r"[^\w-]", "", socket.gethostname().partition(".")[0], flags=re.ASCII)[:40]
            name = f"{machine or 'host'}-{secrets.token_hex(4)}"
            file.truncate(0)
            file.write(f"{name}\n".encode())
        yield name


def stored(data_dir: Path) -> str | None:
    try:
        return _name_in((data_dir / "host").read_bytes())
    except OSError:
        return None


def _name_in(content: bytes) -> str | None:
    name = content.decode(errors="replace").strip()
    return name if _NAME.fullmatch(name) else None
