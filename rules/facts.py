"""What rules need to know but cannot find out. The router looks facts up and hands them in as values."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

from rules.events import Actor, Event
from rules.sources import GITHUB, SLACK

Facts = Mapping[str, str]

PERMISSIONS = ("read", "triage", "write", "maintain", "admin")
MEMBER = "member"
# Starts the keys of facts that decide no verdict, and so are not stored with one.
FOR_THE_WORKER = "worker:"


@dataclass(frozen=True)
class Permission:
    """A person's role in a repository: one of PERMISSIONS, or "none"."""

    source: ClassVar = GITHUB

    repo: str
    login: str
    is_unverified: bool = False  # GitHub did not name the repository, so it may not exist

    @property
    def key(self) -> str:
        return f"permission:{self.repo}:{self.login}".lower()

    def __str__(self) -> str:
        return f"{self.login}'s permission on {self.repo}"


@dataclass(frozen=True)
class InTeam:
    """Whether a GitHub account is an active member of a team, written "org/slug": "yes" or "no"."""

    source: ClassVar = GITHUB

    team: str
    login: str

    @property
    def key(self) -> str:
        return f"team:{self.team}:{self.login}".lower()

    def __str__(self) -> str:
        return f"whether {self.login} is in the team {self.team}"


@dataclass(frozen=True)
class InSlackGroup:
    """Whether a Slack account is in a user group that is enabled: "yes" or "no"."""

    source: ClassVar = SLACK

    group: str
    account: str

    @property
    def key(self) -> str:
        return f"slack-group:{self.group}:{self.account}"

    def __str__(self) -> str:
        return f"whether {self.account} is in the user group {self.group}"


@dataclass(frozen=True)
class OwnLogin:
    """The account that Signalbox posts as, or "" if it has none."""

    source: str

    @property
    def key(self) -> str:
        return f"own_login:{self.source}"

    def __str__(self) -> str:
        return f"Signalbox's own login on {self.source}"


@dataclass(frozen=True)
class OwnWrite:
    """The kind of Signalbox's write that an event is the echo of, or "" if it is a person's doing."""

    event: Event

    @property
    def source(self) -> str:
        return self.event.source

    @property
    def key(self) -> str:
        return "own_write"

    def __str__(self) -> str:
        return "whether it is the echo of Signalbox's own write"


@dataclass(frozen=True)
class SlackMembership:
    """A Slack account's place in the workspace: MEMBER, "guest", "outsider", "bot" or "none"."""

    source: ClassVar = SLACK

    account: str

    @property
    def key(self) -> str:
        return f"standing:{self.account}"

    def __str__(self) -> str:
        return f"whether {self.account} is a full member of the workspace"


@dataclass(frozen=True)
class ExposureOf:
    """The Exposure of a repository or channel."""

    audience: str

    @property
    def source(self) -> str:
        return self.audience.partition(":")[0]

    @property
    def key(self) -> str:
        return f"exposure:{self.audience}"

    def __str__(self) -> str:
        return f"who can read {self.audience}"


@dataclass(frozen=True)
class FileText:
    """What an attached file says, or why it cannot be read."""

    source: ClassVar = SLACK

    file_id: str

    @property
    def key(self) -> str:
        return f"{FOR_THE_WORKER}file:{self.file_id}"

    def __str__(self) -> str:
        return f"the attached file {self.file_id}"


@dataclass(frozen=True)
class BackgroundOf:
    """What a reader of a message sees beside its words, as JSON: its images, and perhaps the thread so far."""

    event: Event
    with_subject: bool = False
    with_thread: bool = False
    with_discussion: bool = False  # the inline one that it is in
    since: datetime | None = None  # of the thread
    reader: int | None = None  # the ticket that the thread is for, unless it is a new one
    except_for: frozenset[str] = frozenset()  # the keys of messages that the worker gets in another way

    @property
    def source(self) -> str:
        return self.event.source

    @property
    def key(self) -> str:
        # Without `except_for`, or each message that came in meanwhile would have it all fetched again.
        parts = (self.with_subject, self.with_thread, self.with_discussion, self.reader)
        return f"{FOR_THE_WORKER}background:{self.event.key}:{parts}"

    def __str__(self) -> str:
        return "the message's images and thread"


@dataclass(frozen=True)
class TeamAmong:
    """The identities, with spaces between, of those who are known to be no outsiders to a ticket of the rule."""

    actors: tuple[Actor, ...]
    rule: str
    repo: str | None

    @property
    def source(self) -> str:
        return self.actors[0].source

    @property
    def key(self) -> str:
        return f"{FOR_THE_WORKER}team:{self.rule}:{self.repo}:{':'.join(each.identity for each in self.actors)}"

    def __str__(self) -> str:
        return "which of the thread's authors are on the team"


@dataclass(frozen=True)
class OnDefaultBranch:
    """Whether a repository's default branch holds a commit: "yes" or "no"."""

    source: ClassVar = GITHUB

    repo: str
    commit: str

    @property
    def key(self) -> str:
        return f"on_default_branch:{self.repo}:{self.commit}".lower()

    def __str__(self) -> str:
        return f"whether {self.commit[:12]} is on the default branch of {self.repo}"


@dataclass(frozen=True)
class NameOf:
    """That GitHub has been asked about a repository's id and name, and the ledger has its answer."""

    source: ClassVar = GITHUB

    github_id: int
    repo: str

    @property
    def key(self) -> str:
        return f"name:{self.github_id}:{self.repo}".lower()

    def __str__(self) -> str:
        return f"whether {self.repo} has been renamed"


Fact = (
    NameOf
    | Permission
    | InTeam
    | InSlackGroup
    | OwnLogin
    | OwnWrite
    | SlackMembership
    | ExposureOf
    | FileText
    | BackgroundOf
    | TeamAmong
    | OnDefaultBranch
)


class FactNeeded(Exception):
    def __init__(self, fact: Fact) -> None:
        super().__init__(f"needs {fact}")
        self.fact = fact


def yes_or_no(is_so: bool) -> str:
    return "yes" if is_so else "no"


def known(facts: Facts, fact: Fact) -> str:
    if fact.key not in facts:
        raise FactNeeded(fact)
    return facts[fact.key]
