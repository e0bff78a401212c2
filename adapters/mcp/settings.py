"""An `[mcp.NAME]` table."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, PrivateAttr, field_validator, model_validator

from adapters.redaction import register_secret


def _check_variable(name: str) -> str:
    # The message leaves the value out, because a mistaken one is likely to be the secret itself.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the NAME of an environment variable, in capitals, and never its value")
    if name.startswith("SIGNALBOX_"):
        raise ValueError(f"{name} is Signalbox's own; give the server a credential of its own, under another name")
    return name


def _check_key(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise ValueError("a name has only letters, digits, - and _")
    return name


Variable = Annotated[str, AfterValidator(_check_variable)]
Key = Annotated[str, AfterValidator(_check_key)]


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class McpServer(BaseModel, extra="forbid", frozen=True):
    command: tuple[str, ...] | None = Field(None, min_length=1)
    """A program and its arguments, for a server on stdio. No shell reads it."""
    cwd: Path = Path("/")  # not ours, which under `ask` is a checkout whose files must not be run
    """The folder that the program runs in."""
    env: dict[Key, Variable] = Field(default_factory=dict)
    """Variables to pass on, as `["KEY"]` or `{ ITS_NAME = "YOUR_NAME" }`. Signalbox's own and models' keys are
    refused."""
    sandbox: bool = True
    """`false` lets the program see Signalbox's files. A server that needs a GPU or a setuid program requires it."""

    url: str | None = None
    """A Streamable HTTP endpoint, in place of `command`."""
    token_env: Variable | None = None
    """The variable that holds a bearer token."""
    headers: dict[Key, Variable] = Field(default_factory=dict)
    """Headers and the variables that hold their values, as in `{ X-Api-Key = "VARIABLE" }`."""

    read_only: tuple[str, ...] = ()
    """Patterns of the tools that run with nobody's approval. What the server says of its own tools is ignored."""
    in_ask: tuple[str, ...] = ("*",)
    """Patterns of the tools that `signalbox ask` gets."""
    private: bool = True
    """Whether results are private text. A ticket from a public repository cannot use a private server."""
    start_seconds: float = Field(30, gt=0, le=600)
    """The time limit for starting the server, and again for listing its tools."""
    call_seconds: float = Field(60, gt=0, le=3600)
    """The time limit of one call. An approved call that passes it ends with an unknown outcome."""

    _hidden: tuple[Path, ...] = PrivateAttr(())

    @field_validator("env", mode="before")
    @classmethod
    def _a_list_keeps_the_names(cls, value: object) -> object:
        return {_check_variable(str(name)): name for name in value} if isinstance(value, list) else value

    @field_validator("cwd")
    @classmethod
    def _is_absolute(cls, value: Path) -> Path:
        if not value.expanduser().is_absolute():
            raise ValueError("write the folder's whole path")
        return value.expanduser()

    @field_validator("url")
    @classmethod
    def _is_plain_address(cls, value: str) -> str:
        parts = urlsplit(value)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc or parts.port == 0:
            raise ValueError("write a URL that starts with http:// or https://, with no credential in it")
        return value

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError('give either command = ["program", "argument"] or url')
        own, foreign = ("url", {"env", "cwd", "sandbox"}) if self.url else ("command", {"headers", "token_env"})
        if stray := sorted(foreign & self.model_fields_set):
            raise ValueError(f"{stray[0]} does not go with {own}; remove it")
        return self

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.env.values(), *self.headers.values(), *filter(None, [self.token_env]))

    @property
    def hidden(self) -> tuple[Path, ...]:
        return self._hidden

    def hiding(self, *paths: Path) -> Self:
        """With Signalbox's own files and folders, which its process must not see."""
        server = self.model_copy()
        server._hidden = paths
        return server

    def is_read_only(self, tool: str) -> bool:
        return matches(tool, self.read_only)

    def read_secrets(self) -> dict[str, str]:
        """Those of its variables that are set, which are redacted from now on."""
        values = {name: value for name in self.variables if (value := os.environ.get(name, "").strip())}
        for value in values.values():
            register_secret(value)
            register_secret(re.sub(r"(?i)^(bearer|basic|token) +", "", value))
        return values
