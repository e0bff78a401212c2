"""How a repository is set up and checked."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class Step:
    """One set-up command. It runs in a new shell, at the top of the checkout."""

    command: str
    fallback: tuple["Step", ...] = ()  # run in its place if it fails
    note: str = ""  # a sentence for the worker and for approvers, if the fallback was needed


@dataclass(frozen=True)
class Recipe:
    image: str | None = None
    tools: tuple[str, ...] = ()  # installed first, unless the sandbox has them: "uv", "pnpm@9.1.0", "node@>=20"
    setup: tuple[Step, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)  # `$PWD` is the checkout
    check: tuple[str, ...] = ()
    lock_files: tuple[str, ...] = ()  # patterns, beside the usual names
    origins: Mapping[str, str] = field(default_factory=dict)  # for each key above, the files that it came from
    problems: tuple[str, ...] = ()  # a sentence for each file that could not be read, with its line

    @property
    def digest(self) -> str:
        return digest_of({key: value for key, value in asdict(self).items() if key not in ("origins", "problems")})


def digest_of(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def every_command(steps: Iterable[Step]) -> Iterator[str]:
    for step in steps:
        yield step.command
        yield from every_command(step.fallback)
