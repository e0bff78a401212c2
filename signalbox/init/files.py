"""Writing set-up's files, and saying what happened to each."""

import os
from pathlib import Path

from signalbox.config.model import Config
from signalbox.errors import Problem
from signalbox.render.display import say
from signalbox.storage.opening import create_data_dir

_PRIVATE_FILES = ("secrets.env*", "github-app*.pem*", "github-app-state*", "github-app-form.html*")


def shown(path: Path) -> str:
    """As short as it can be typed from here."""
    absolute = path.absolute()
    return str(absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else path)


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise Problem(f"cannot read {path}: {error.strerror}; give another path with --config") from None


def write_config(path: Path, before: bytes | None, content: bytes) -> None:
    if content == before:
        report("Kept", path)
    elif content_of(path) != before:
        raise Problem(f"{path} was changed meanwhile; run init again")
    else:
        write(path, content[len(before or b"") :], "ab")  # appending keeps its owner, mode and links
        report("Wrote" if before is None else "Added to", path)


def prepare_data_dir(config: Config) -> None:
    """A folder that was there already may be one whose other files belong in git."""
    create_data_dir(config)
    ignore = config.data_dir / ".gitignore"
    lines = (content_of(ignore) or b"").decode(errors="replace").splitlines()
    if "*" not in lines and (missing := [name for name in _PRIVATE_FILES if name not in lines]):
        write(ignore, "\n".join(["", *missing, ""]).encode(), "ab")


def write(path: Path, content: bytes, mode: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}; give a writable place with --config") from None


def report(verb: str, path: Path, note: str = "") -> None:
    say(f"{verb} {shown(path)}" + (f": {note}" if note else ""), "yellow" if note else "")
