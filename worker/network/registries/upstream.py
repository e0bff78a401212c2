"""A registry as the gateway reaches it, whether the operator listed it or the host's own client names it."""

import re
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote, unquote, urlsplit

from adapters.hostnames import USUAL_PORTS, Target
from adapters.redaction import register_secret

Kind = Literal["python", "npm", "go", "cargo"]


@dataclass(frozen=True)
class Credential:
    authorization: str = field(repr=False)
    spellings: frozenset[str] = field(repr=False)

    def __post_init__(self) -> None:
        for each in self.spellings:
            register_secret(each)

    @classmethod
    def bearer(cls, token: str) -> "Credential":
        return cls(f"Bearer {token}", frozenset({token, quote(token, safe="")}))

    @classmethod
    def basic(cls, username: str, password: str) -> "Credential":
        encoded, secret = b64encode(f"{username}:{password}".encode(errors="replace")).decode(), password or username
        return cls(f"Basic {encoded}", frozenset({secret, quote(secret, safe=""), encoded.rstrip("=")}))


@dataclass(frozen=True)
class Trust:
    """What a client's settings add to the system's certificates."""

    authorities: str | None = None  # a file or a folder
    pem: str | None = None
    client_certificate: str | None = None
    client_key: str | None = None
    is_verified: bool = True


@dataclass(frozen=True)
class Upstream:
    kind: Kind
    url: str  # it ends in a slash, and holds no credential
    credential: Credential | None = None
    scope: str | None = None
    trust: Trust | None = None  # None for one that the operator listed, which is reached as any listed host is
    proxy: str | None = field(default=None, repr=False)  # the client's own, in place of the environment's
    no_proxy: str = ""
    advice: str = ""  # for when it turns a request away
    problem: str | None = None  # why it cannot be read

    @property
    def target(self) -> Target:
        return target_of(self.url)

    @property
    def is_hosts(self) -> bool:
        return self.trust is not None

    def covers(self, url: str) -> bool:
        return lies_below(url, self.url)


@dataclass(frozen=True)
class Location:
    """Where the answer to a sandbox's request is to be had."""

    upstream: Upstream
    url: str
    is_redirect: bool = False  # the client is sent there, since a page's relative links depend on where it is


def lies_below(url: str, prefix: str) -> bool:
    own, other = urlsplit(prefix), urlsplit(url)
    is_same_site = other.scheme == own.scheme and target_of(url) == target_of(prefix)
    return is_same_site and f"{other.path}/".startswith(own.path) and not climbs(other.path)


def target_of(url: str) -> Target:
    """Raises ValueError."""
    parts = urlsplit(url)
    if parts.scheme not in USUAL_PORTS:
        raise ValueError("not an http:// or https:// URL")
    return Target.parse(parts.netloc, USUAL_PORTS[parts.scheme])


def climbs(path: str) -> bool:
    """Whether any server could read it as leading upwards: some decode twice, or take `\\` or `;` for a divider."""
    return any(part.strip() == ".." for part in re.split(r"[/\\;\0]", unquote(unquote(unquote(path)))))
