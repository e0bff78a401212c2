"""What a worker may ask to read on GitHub and Slack. No question names a repository or a channel: they are its own."""

from pydantic import BaseModel

from tickets.queue.rpc import Question


class Comparison(BaseModel, frozen=True):
    """A pull request at one moment."""

    base: str  # where its commits leave the base branch
    head: str


class Page(BaseModel, frozen=True):
    text: str
    compared: Comparison | None = None  # of a diff


class Paged(Question[Page], frozen=True):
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


class FindHunks(Question[Hunks], frozen=True):
    kind = "hunks"
    seconds = 180
    compared: Comparison
    paths: tuple[str, ...]
