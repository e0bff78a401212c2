"""One entry of a repository's `registries`."""

import os
import re
from base64 import b64encode
from typing import Literal, Self
from urllib.parse import quote, unquote, urlsplit

from pydantic import BaseModel, field_validator, model_validator

from adapters.hosts import USUAL_PORTS, Target
from adapters.redaction import register_secret

_FIRST_UNPRIVILEGED_PORT = 1024
_INDEX_ENDINGS = ("/simple/", "/+simple/")
_SCOPES = {
    "npm": (r"@[a-z0-9~][a-z0-9._~-]*", 'write an npm scope as in "@acme"'),
    "go": (r"[\w.*?/~,-]+", 'write the private modules\' prefix, as in "git.example.org/acme"'),
    "python": (r"(?!)", "a Python index has no scope; leave it out"),
}


class Registry(BaseModel, extra="forbid", frozen=True):
    kind: Literal["python", "npm", "go"]
    url: str  # the credential is added to what lies below it, and to nothing else
    token_env: str | None = None
    username: str | None = None  # with one, the token is a Basic password; without, a Bearer token
    scope: str | None = None

    @field_validator("url")
    @classmethod
    def _is_plain_url(cls, url: str) -> str:
        # The messages leave the value out, because a mistaken one may hold the credential.
        try:
            if not re.fullmatch(r"https?://[^/@]+(/[\w.~%+@:=,/-]*)?", url, re.ASCII) or _climbs(url):
                raise ValueError
            target = _target_of(url)
        except ValueError:
            raise ValueError("write an https:// URL with no credential or query; token_env names the token") from None
        if target.is_loopback and target.port < _FIRST_UNPRIVILEGED_PORT:
            raise ValueError(f"a registry on this machine needs a port of {_FIRST_UNPRIVILEGED_PORT} or above")
        return url.rstrip("/") + "/"

    @field_validator("token_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the NAME of an environment variable, in capitals, and never its value")
        if name and name.startswith("SIGNALBOX_"):
            raise ValueError(f"{name} is Signalbox's own; give the registry a read-only token, under another name")
        return name

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        pattern, advice = _SCOPES[self.kind]
        if self.scope is not None and not re.fullmatch(pattern, self.scope):
            raise ValueError(advice)
        if self.username and not self.token_env:
            raise ValueError("username needs token_env, which names the variable that holds the password")
        return self

    @property
    def target(self) -> Target:
        return _target_of(self.url)

    @property
    def index_url(self) -> str:
        """What its clients are pointed at. A Python index keeps its files beside `simple/`, not below it."""
        return self.url if self.kind != "python" or self.url.endswith(_INDEX_ENDINGS) else f"{self.url}simple/"

    @property
    def token(self) -> str:
        return os.environ.get(self.token_env or "", "").strip()

    @property
    def problem(self) -> str | None:
        if self.token_env and not self.token:
            return f"{self.url} has no token; set {self.token_env}"
        if not (self.token.isascii() and self.token.isprintable()):
            return f"{self.token_env} holds a line break or a character outside ASCII; set it to the token alone"
        return None

    @property
    def authorization(self) -> str | None:
        if not self.token:
            return None
        return f"Basic {self._basic}" if self.username else f"Bearer {self.token}"

    def secrets(self) -> set[str]:
        """The spellings of its credential, which are redacted from now on."""
        spellings = {self.token, quote(self.token, safe=""), self._basic.rstrip("=")} if self.token else set()
        for each in spellings:
            register_secret(each)
        return spellings

    def covers(self, url: str) -> bool:
        own, other = urlsplit(self.url), urlsplit(url)
        is_same_site = other.scheme == own.scheme and _target_of(url) == self.target
        return is_same_site and f"{other.path}/".startswith(own.path) and not _climbs(other.path)

    @property
    def _basic(self) -> str:
        return b64encode(f"{self.username or ''}:{self.token}".encode(errors="replace")).decode()


def _target_of(url: str) -> Target:
    parts = urlsplit(url)
    return Target.parse(parts.netloc, USUAL_PORTS[parts.scheme])


def _climbs(path: str) -> bool:
    """Whether any server could read it as leading upwards: some decode twice, or take `\\` or `;` for a divider."""
    return any(part.strip() == ".." for part in re.split(r"[/\\;\0]", unquote(unquote(unquote(path)))))
