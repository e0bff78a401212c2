"""The registries that the host's own pip, uv, npm, Go and Cargo would use."""

import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import structlog

from worker.network.registries.host import cargo, go, npm, python
from worker.network.registries.host.client import Client
from worker.network.registries.upstream import Kind

log = structlog.get_logger()

_READERS = {"python": python.read, "npm": npm.read, "go": go.read, "cargo": cargo.read}
_asking = threading.Lock()


def clients() -> Mapping[Kind, Client]:
    """Blocks while they are asked, which is once."""
    with _asking:
        return _ask()


def forget() -> None:
    """For when a credential has expired, and its file may hold a new one."""
    _ask.cache_clear()


@cache
def _ask() -> Mapping[Kind, Client]:
    kinds: tuple[Kind, ...] = ("python", "npm", "go", "cargo")
    with ThreadPoolExecutor() as pool:
        return dict(zip(kinds, pool.map(_read, kinds), strict=True))


def _read(kind: Kind) -> Client:
    try:
        return _READERS[kind]()
    except (OSError, ValueError, TypeError, AttributeError) as error:  # the last two: a value of the wrong type
        # The public registry is no stand-in: it may hold a stranger's package under a private one's name.
        log.warning("registries.unreadable", kind=kind, error=error)
        return Client(problem=f"set-up has no {kind} registry, because the host's settings cannot be read ({error})")
