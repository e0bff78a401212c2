"""The keys of a `[repos]` table that are the worker's, and those that a repository may set for itself."""

import re
from collections import Counter
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, field_validator

from adapters.hostnames import EgressEntry
from adapters.redaction import redact_tokens
from worker.network.registries.settings import Registry

_MAX_ENV_BYTES = 16_000
"""Recipes: the variables in `env`, which share one argument with the command."""
_MAX_COMMANDS = 100
"""Recipes: the commands in `setup`, and in `check`."""
_FIXED = ("HOME", "SCRATCH", "HTTP_PROXY", "HTTPS_PROXY")

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=16_000)]


class RecipeSettings(BaseModel, extra="forbid", frozen=True):
    """None of these grants access. A key that is left out comes from the next source."""

    image: Text | None = None
    """Replaces `worker.image` for this repository. Only Docker uses it."""
    setup: tuple[Text, ...] | None = Field(None, max_length=_MAX_COMMANDS)
    """A command or a list of commands that installs dependencies. Each runs in a new shell, and the first failure ends
    set-up. Unset, it is detected, and `[]` means none."""
    check: tuple[Text, ...] | None = Field(None, max_length=_MAX_COMMANDS)
    """A command or a list of commands that tests each proposed change. Unset, it is detected, and `[]` means none."""
    lock_files: tuple[Text, ...] = ()
    """Patterns of further files whose change makes set-up run again."""
    env: dict[str, str] = Field(default_factory=dict)
    """Variables for set-up, commands and checks, which the model can read. `$NAME` is the sandbox's own variable,
    `$PWD` is the checkout, and `$$` is `$`."""

    @field_validator("setup", "check", mode="before")
    @classmethod
    def _one_command_needs_no_list(cls, commands: object) -> object:
        return (commands,) if isinstance(commands, str) else commands

    @field_validator("setup", "check")
    @classmethod
    def _can_be_run(cls, commands: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if any("\0" in command for command in commands or ()):
            raise ValueError("a command cannot hold a NUL; remove it")
        return commands

    @field_validator("env")
    @classmethod
    def _is_fit_for_a_sandbox(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in value:
                raise ValueError("name each variable with letters, digits and underscores, and give it plain text")
            if name.upper() in _FIXED:
                raise ValueError(f"{name} is set by the sandbox; leave it out")
            if redact_tokens(value) != value:
                raise ValueError(f"{name} looks like a credential, and the model can read env; use registries for it")
        if sum(len(f"{name}={value}".encode()) for name, value in env.items()) > _MAX_ENV_BYTES:
            raise ValueError(f"it holds more than {_MAX_ENV_BYTES:,} bytes; keep long values in a file")
        return env


class BuildSettings(RecipeSettings, extra="forbid", frozen=True):
    egress: tuple[EgressEntry, ...] = ()
    """Hosts that this repository's tickets may reach, besides those in `web.egress`."""
    registries: tuple[Registry, ...] = ()
    """Private package registries that set-up and the worker's commands may read."""

    @field_validator("registries")
    @classmethod
    def _npm_can_tell_them_apart(cls, registries: tuple[Registry, ...]) -> tuple[Registry, ...]:
        if any(count > 1 for count in Counter(each.scope for each in registries if each.kind == "npm").values()):
            raise ValueError("npm takes one registry for each scope, and one with none; give each its own scope")
        return registries
