"""What a checkout's own files say about registries. Nothing here makes the host contact another server."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from adapters.hosts import Target
from worker.registries.packages import TARBALL
from worker.registries.upstream import target_of

_NPM_LOCKS = {"yarn.lock", "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "bun.lock"}
_PYTHON_LOCKS = {"uv.lock", "pdm.lock", "pylock.toml"}
_MAX_FOLDERS, _MAX_DEPTH, _MAX_BYTES = 5000, 3, 32_000_000
_SITE = r"(https?://[\w.:-]+)"


@dataclass
class Named:
    tarball_hosts: set[Target] = field(default_factory=set)  # the lock file has a hash for what it names there
    wheel_hosts: set[Target] = field(default_factory=set)
    uv_indexes: set[str] = field(default_factory=set)
    npmrc: str = ""


def scan(files: Path) -> Named:
    named = Named(npmrc=_text(files / ".npmrc"))
    for folder, below, names in islice(os.walk(files), _MAX_FOLDERS):
        is_deepest = len(Path(folder).relative_to(files).parts) == _MAX_DEPTH
        below[:] = [] if is_deepest else [name for name in below if name != "node_modules" and name[0] != "."]
        for name in _NPM_LOCKS.intersection(names):
            named.tarball_hosts |= _hosts(_SITE + TARBALL, _text(Path(folder, name)))
        for name in _PYTHON_LOCKS.intersection(names):
            text = _text(Path(folder, name))
            named.wheel_hosts |= _hosts(rf'url = "{_SITE}/[^"\n]{{1,500}}\.(?:whl|tar\.gz)"', text)
            named.uv_indexes |= {f"{url.rstrip('/')}/" for url in re.findall(r'registry = "([^"\n]{1,500})"', text)}
    return named


def _hosts(pattern: str, text: str) -> set[Target]:
    found = set()
    for site in {match[1] for match in re.finditer(pattern, text, re.ASCII)}:
        with suppress(ValueError):
            found.add(target_of(site))
    return found


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():  # a link could lead to a file of the host's
            with path.open(errors="replace") as file:
                return file.read(_MAX_BYTES)
    return ""
