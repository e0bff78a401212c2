"""What one ecosystem's client on the host is set to use, and the means of finding that out."""

import netrc
import os
import subprocess
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from adapters.redaction import redact
from adapters.text import one_line
from worker.network.registries.upstream import Credential, Upstream, target_of

_SECONDS = 30


@dataclass(frozen=True)
class Client:
    main: Upstream | None = None  # the public registry, or the mirror that stands for it
    others: tuple[Upstream, ...] = ()  # extra indexes, scopes' registries, further proxies
    public: str = ""  # the URL that lock files name
    companions: tuple[Upstream, ...] = ()  # the public registry's other hosts, for files or checksums
    env: Mapping[str, str] = field(default_factory=dict)  # settings that hold in a sandbox too
    problem: str | None = None


def ask(program: str, *arguments: str, **env: str) -> str:
    """It runs in the root folder, where no repository's settings are found. Raises OSError and ValueError."""
    try:
        ran = subprocess.run(
            [program, *arguments],
            cwd="/",
            env=os.environ | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"{program} gave no answer in {_SECONDS} seconds") from None
    if ran.returncode:
        raise ValueError(one_line(redact(ran.stderr or ran.stdout), 300) or f"{program} failed")
    return ran.stdout


def ask_if_working(program: str, *arguments: str, **env: str) -> str | None:
    """A version manager leaves a program on the PATH that only says that none is installed."""
    try:
        return ask(program, *arguments, **env)
    except (FileNotFoundError, PermissionError, ValueError):
        return None


def home(path: str) -> Path:
    return Path(os.path.expanduser(f"~/{path}"))  # noqa: PTH111 - Path.home() raises for a user with no home


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text()) if os.access(path, os.R_OK) else {}
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path}: {error}") from None


def public_site(purl: str) -> str:
    """The host from which the package that this package URL names is downloaded."""
    from packageurl.contrib.purl2url import get_download_url

    return str(urlsplit(get_download_url(purl)).netloc)  # type: ignore[no-untyped-call]


def at(url: str, like: Upstream, credential: Credential | None = None) -> Upstream:
    """A credential in `url` is taken out of it, and comes before the one that is given."""
    parts = urlsplit(url.strip())
    if parts.username or parts.password:
        credential = Credential.basic(unquote(parts.username or ""), unquote(parts.password or ""))
    plain = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"
    try:
        target_of(plain)
    except ValueError:
        raise ValueError("a registry's address is not an http:// or https:// URL") from None
    if credential and not (credential.authorization.isascii() and credential.authorization.isprintable()):
        raise ValueError(f"the token for {plain} holds a line break or a character outside ASCII")
    return replace(like, url=plain, credential=credential)


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def from_netrc(url: str) -> Credential | None:
    with suppress(OSError, netrc.NetrcParseError):
        # Not the file's `default` entry, which would be sent to the public registry too.
        hosts = netrc.netrc(os.environ.get("NETRC") or home(".netrc")).hosts
        if entry := hosts.get(urlsplit(url).hostname or ""):
            return Credential.basic(entry[0], entry[2])
    return None
