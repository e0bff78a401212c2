"""What a run leaves to be judged by. Each record names its story by number, and times share one clock."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    """How far a story's people got."""

    story: int
    kind: str
    awaiting: str | None = None  # what they never saw; None if they saw it to its end


@dataclass(frozen=True)
class Saying:
    """A person's message, or press of a button."""

    story: int
    text: str
    at: float  # just before anyone could see it, except that a stop's is just after
    is_acknowledged: bool  # or left where polling or catching up must find it
    may_approve: bool = True
    request: str | None = None  # if it is an approval: the request that it answers, as it was shown


@dataclass(frozen=True)
class Post:
    """A comment or a message of Signalbox's."""

    story: int | None
    text: str
    key: str | None = None


@dataclass(frozen=True)
class Push:
    ref: str
    commit: str
    at: float  # when it began to arrive
    files: dict[str, str]  # the lines that the commit adds to each
    message: str = ""


@dataclass(frozen=True)
class Pull:
    story: int | None
    number: int
    head: str
    at: float
    merged_at: float | None = None


@dataclass(frozen=True)
class Prompt:
    """A worker's request to the model."""

    story: int
    ticket: str
    cues: tuple[str, ...]  # of the people's messages in it
    is_refused: bool = False  # for its key


@dataclass(frozen=True)
class LedgerTicket:
    """The only record that is Signalbox's own word."""

    story: int | None
    name: str
    state: str
    reason: str | None = None
    detail: str | None = None


@dataclass
class Records:
    outcomes: list[Outcome] = field(default_factory=list)
    sayings: list[Saying] = field(default_factory=list)
    posts: list[Post] = field(default_factory=list)
    pushes: list[Push] = field(default_factory=list)
    pulls: list[Pull] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    bad_prompts: list[str] = field(default_factory=list)  # why the model refused each
    tickets: list[LedgerTicket] = field(default_factory=list)
    received: list[str] = field(default_factory=list)  # every write to GitHub or Slack, whole, even if it was refused
