"""What a worker may ask of the router within a step. No read names a repository or a channel: they are its ticket's."""

from typing import ClassVar

from pydantic import BaseModel

from tickets.queue.rpc import RpcRequest


class Comparison(BaseModel, frozen=True):
    """A pull request at one moment."""

    base: str  # where its commits leave the base branch
    head: str


class Page(BaseModel, frozen=True):
    text: str
    compared: Comparison | None = None  # of a diff


class Paged(RpcRequest[Page], frozen=True):
    page: int = 1
    room: int  # in bytes


class ReadIssue(Paged, frozen=True):
    kind = "issue"
    number: int


class FindIssues(Paged, frozen=True):
    kind = "issues"
    query: str = ""


class ReadReviews(Paged, frozen=True):
    kind = "reviews"
    number: int


class ReadChecks(Paged, frozen=True):
    kind = "checks"
    number: int


class ReadSlackThread(Paged, frozen=True):
    kind = "slack_thread"


class ReadDiff(Paged, frozen=True):
    kind = "diff"
    seconds = 180  # commits may have to be fetched
    number: int
    path: str = ""
    compared: Comparison | None = None  # none for the newest


class Hunks(BaseModel, frozen=True):
    """By path, the first and last line of each stretch that GitHub takes a comment on."""

    old: dict[str, list[tuple[int, int]]]
    new: dict[str, list[tuple[int, int]]]


class FindHunks(RpcRequest[Hunks], frozen=True):
    kind = "hunks"
    seconds = 180
    compared: Comparison
    paths: tuple[str, ...]


class Wanted(BaseModel, frozen=True):
    commit: str
    merge_of: tuple[str, str] | None = None  # of a trial merge, which no remote has and a router builds again


class Supplied(BaseModel, frozen=True):
    mirror: str
    gone: tuple[str, ...]  # wanted, and no longer to be had
    shallow: tuple[str, ...] = ()  # commits whose parents the remote itself lacks
    tags: dict[str, str] = {}  # the object of each ref, with a pack


class FetchCommits(RpcRequest[Supplied], frozen=True):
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
