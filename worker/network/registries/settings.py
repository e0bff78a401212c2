"""One entry of a repository's `registries`."""

import os
import re
from typing import Literal, Self

from pydantic import BaseModel, field_validator, model_validator

from adapters.hostnames import FIRST_UNPRIVILEGED_PORT, Target
from worker.network.registries.upstream import Credential, Upstream, climbs, target_of

_INDEX_ENDINGS = ("/simple/", "/+simple/")
_SCOPES = {
    "npm": (r"@[a-z0-9~][a-z0-9._~-]*", 'write an npm scope as in "@acme"'),
    "go": (r"[\w.*?/~,-]+", 'write the private modules\' prefix, as in "git.example.org/acme"'),
    "python": (r"(?!)", "a Python index has no scope; leave it out"),
}


class Registry(BaseModel, extra="forbid", frozen=True):
    kind: Literal["python", "npm", "go"]
    """The kind of client that reads it."""
    url: str
    """Only what lies below this URL can be read, and gets the token. For `python`, `simple/` is added unless it is
    there."""
    token_env: str | None = None
    """The variable that holds a read-only token. It is read again before each turn."""
    username: str | None = None
    """With a user name, the token is a Basic password. Without one, it is a Bearer token."""
    scope: str | None = None
    """For npm, the scope that it serves. For Go, the prefix of modules that skip the public checksum database."""

    @field_validator("url")
    @classmethod
    def _is_plain_url(cls, url: str) -> str:
        # The messages leave the value out, because a mistaken one may hold the credential.
        try:
            if not re.fullmatch(r"https?://[^/@]+(/[\w.~%+@:=,/-]*)?", url, re.ASCII) or climbs(url):
                raise ValueError
            target = target_of(url)
        except ValueError:
            raise ValueError("write an https:// URL with no credential or query; token_env names the token") from None
        if target.is_loopback and target.port < FIRST_UNPRIVILEGED_PORT:
            raise ValueError(f"a registry on this machine needs a port of {FIRST_UNPRIVILEGED_PORT} or above")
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
        return target_of(self.url)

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
    def upstream(self) -> Upstream:
        """With the token as it is now, which is redacted from then on."""
        credential, advice = None, "the operator should give it token_env"
        if self.token:
            credential = Credential.basic(self.username, self.token) if self.username else Credential.bearer(self.token)
            advice = f"the operator should check {self.token_env}, and whether it needs username"
        return Upstream(self.kind, self.url, credential, self.scope, advice=advice, problem=self.problem)

    def secrets(self) -> frozenset[str]:
        """The spellings of its credential, which are redacted from now on."""
        credential = self.upstream.credential
        return credential.spellings if credential else frozenset()
