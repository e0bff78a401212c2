"""Commits on their way from a router to a worker's host that cannot see its mirror."""

from typing import ClassVar

from pydantic import BaseModel

from tickets.queue.rpc import Question


class Wanted(BaseModel, frozen=True):
    commit: str
    merge_of: tuple[str, str] | None = None  # of a trial merge, which no remote has and a router builds again


class Supplied(BaseModel, frozen=True):
    mirror: str
    gone: tuple[str, ...]  # wanted, and no longer to be had
    shallow: tuple[str, ...] = ()  # commits whose parents the remote itself lacks
    tags: dict[str, str] = {}  # the object of each ref, with a pack


class FetchCommits(Question[Supplied], frozen=True):
    """Puts them in the mirror of the router that answers."""

    kind: ClassVar[str] = "fetch_commits"
    seconds: ClassVar[float] = 1800  # the first brings the whole history
    repo: str
    wanted: tuple[Wanted, ...]
    tags: str = ""  # the checkout's digest of them


class SendCommits(FetchCommits, frozen=True):
    """The answer comes with a git pack of all that `held` does not lead to."""

    kind: ClassVar[str] = "send_commits"
    held: tuple[str, ...]
