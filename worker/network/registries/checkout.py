"""What a checkout's own files say about registries. Nothing here makes the host contact another server."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from adapters.hostnames import Target
from worker.network.registries.packages import hosts_of, npm_tarball

_MAX_FOLDERS, _MAX_DEPTH, _MAX_BYTES = 5000, 3, 32_000_000
_URL = r"(https?://[^\s\"#]{1,500}\.tgz)"
# Only a tarball with a hash, which the client checks. So another registry's file of that name cannot pass for it.
_HASHED_TARBALLS = {
    "yarn.lock": rf'resolved "{_URL}(?:#[0-9a-f]{{40}}|"\s+integrity )',
    "package-lock.json": rf'"resolved": "{_URL}",\s+"integrity"',
    "npm-shrinkwrap.json": rf'"resolved": "{_URL}",\s+"integrity"',
    "pnpm-lock.yaml": rf"integrity: [\w+/=-]{{1,200}}, tarball: {_URL}",
}
_PYTHON_LOCKS = {"uv.lock", "pdm.lock", "pylock.toml"}


@dataclass
class CheckoutRegistries:
    tarballs: set[str] = field(default_factory=set)
    hosts: set[Target] = field(default_factory=set)  # of those, and of Python packages' files
    uv_indexes: set[str] = field(default_factory=set)
    npmrc: str = ""


def scan(files: Path) -> CheckoutRegistries:
    named = CheckoutRegistries(npmrc=_text(files / ".npmrc"))
    for folder, below, names in islice(os.walk(files), _MAX_FOLDERS):
        is_deepest = len(Path(folder).relative_to(files).parts) == _MAX_DEPTH
        below[:] = [] if is_deepest else [name for name in below if name != "node_modules" and name[0] != "."]
        for name in _HASHED_TARBALLS.keys() & names:
            urls = re.findall(_HASHED_TARBALLS[name], _text(Path(folder, name)))
            named.tarballs |= {unquote(url) for url in urls if npm_tarball(url)}
        for name in _PYTHON_LOCKS.intersection(names):
            text = _text(Path(folder, name))
            named.hosts |= hosts_of(re.findall(r'url = "([^"\n]{1,500}\.(?:whl|tar\.gz))"', text))
            named.uv_indexes |= {f"{url.rstrip('/')}/" for url in re.findall(r'registry = "([^"\n]{1,500})"', text)}
    named.hosts |= hosts_of(named.tarballs)
    return named


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():  # a link could lead to a file of the host's
            with path.open(errors="replace") as file:
                return file.read(_MAX_BYTES)
    return ""
