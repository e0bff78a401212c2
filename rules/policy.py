"""The operator's allowlist. Validation is strict because a typo must never widen access."""

import hashlib
from collections.abc import Iterator
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Literal, Self

from pydantic import BaseModel, Field, PositiveInt, field_validator, model_validator

from rules.events import Actor, Place
from rules.scope import GateName, Scope
from rules.sources import CONSOLE, GITHUB, SLACK
from rules.validation import (
    ANYONE,
    REPO_NAME,
    SLACK_ACCOUNT,
    Approver,
    Channel,
    Cron,
    Destination,
    KindPattern,
    Login,
    Pattern,
    Repo,
    RepoPattern,
    Sender,
    Service,
    SlackAccount,
    Zone,
    check_approver,
    suggestion,
)
from rules.write_permissions import NO_WRITES, Writes


class Mode(StrEnum):
    OBSERVE = "observe"
    LIVE = "live"


class Action(StrEnum):
    OPEN = "open"
    TRIAGE = "triage"
    DROP = "drop"


class Person(BaseModel, extra="forbid", frozen=True):
    github: Login | None = None
    """The person's GitHub login."""
    slack: SlackAccount | None = None
    """The person's Slack member id."""
    groups: tuple[str, ...] = ()
    """The groups that rules can name as `group:NAME`."""

    def account_on(self, source: str) -> str | None:
        return {GITHUB: self.github, SLACK: self.slack}.get(source)


class Authority(BaseModel, extra="forbid", frozen=True):
    """What rules and schedules both say about the tickets that they open."""

    name: str = Field(min_length=1)
    """Tickets refer to their rule or schedule by this name, which must be unique."""
    mode: Mode | None = None
    """Overrides the file's `mode`."""
    scope: Scope = Scope.ANSWER
    """How far its tickets may go: reply, open a pull request, or merge too."""
    gates: tuple[GateName, ...] | None = None
    """The gates that need a person. Unset, all that the scope reaches. The others are waived."""
    approvers: dict[GateName, tuple[Approver, ...]] = Field(default_factory=dict)
    """A list, or a table of lists by gate. Unset, a rule's senders approve, except bots and `anyone`. `action` falls
    back to `change`. A schedule with a gate requires this key."""
    mcp: tuple[str, ...] = ()
    """Patterns of the MCP tools that its tickets get, as `server.tool`."""
    read_repos: tuple[RepoPattern, ...] = ()
    """Patterns of other repositories that its tickets may mount read-only, or get as submodules."""
    fetch: Literal["listed", "public"] = "listed"
    """`"public"` lets its public tickets read any public site."""
    writes: Writes = NO_WRITES
    """What its tickets may do to a repository with no gate."""
    draft: bool = False
    """`true` opens its pull requests as drafts, where GitHub offers them."""
    shared_channels: bool = False
    """`true` lets private work be shown in Slack channels that another organisation shares."""

    @field_validator("approvers", mode="before")
    @classmethod
    def _one_list_serves_every_gate(cls, value: object) -> object:
        if not isinstance(value, list | tuple):
            return value
        return dict.fromkeys(GateName, tuple(check_approver(str(entry)) for entry in value))

    @property
    def required_gates(self) -> tuple[GateName, ...]:
        return tuple(gate for gate in self.scope.gates if self.gates is None or gate in self.gates)


class Rule(Authority, extra="forbid", frozen=True):
    source: Service | None = None
    """Condition: `"github"` or `"slack"`. Unset, a rule with no `channels` is for GitHub, or for both if it drops."""
    events: tuple[KindPattern, ...] | None = None
    """Condition: the event's kind matches one of these patterns."""
    repos: tuple[RepoPattern, ...] | None = None
    """Condition: `owner/name` matches one of these patterns. In Slack, the repositories that a ticket may use."""
    default_repo: Repo | None = None
    """The repository of a Slack request that names none. It must be among `repos`."""
    channels: tuple[Channel, ...] | None = None
    """Condition: the Slack channel's id is listed. `"dm"` stands for every direct message."""
    senders: tuple[Sender, ...]
    """Condition: one of these entries covers the sender."""
    mention: bool = False
    """Condition, if `true`: the sender wrote the mention outside code and quotes, or sent a direct message."""
    labels: tuple[str, ...] | None = None
    """Condition: one of these labels is being added or, for other events, is on the issue."""
    text: Pattern | None = None
    """Condition: this regular expression is found in what the sender wrote."""
    action: Action = Action.TRIAGE
    """`"open"` opens a ticket with no model call, `"triage"` asks the model first, and `"drop"` drops the event."""
    four_eyes: bool = False
    """`true` bars everyone who asked for a ticket from approving it."""
    prompt: str | None = None
    """Your own task for the worker, which then reads the event only as data. With `writes` as well, the ticket posts no
    status, and replies only if it has something to say."""
    per_sender_per_day: PositiveInt = 5
    """The daily cap on tickets from a sender whom only `anyone` lets in. Such tickets take no follow-ups."""
    report_to: Destination | None = None
    """For `ci.failed`, the ticket's thread, written as for a schedule. Unset, it is a new issue."""

    @model_validator(mode="before")
    @classmethod
    def _default_repo_may_stand_alone(cls, fields: object) -> object:
        if isinstance(fields, dict) and "repos" not in fields and REPO_NAME.fullmatch(str(fields.get("default_repo"))):
            return {**fields, "repos": [fields["default_repo"]]}
        return fields

    @model_validator(mode="after")
    def _check_default_repo(self) -> Self:
        if self.default_repo and not self.is_for_slack:
            raise ValueError('default_repo is for Slack; remove it, or set source = "slack"')
        if self.default_repo and not any(fnmatchcase(self.default_repo.lower(), p.lower()) for p in self.repos or ()):
            raise ValueError(f'default_repo "{self.default_repo}" is not among its repos; add it there')
        return self

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        if self.source not in (None, SLACK) and self.channels is not None:
            raise ValueError('channels are Slack\'s; remove them, or set source = "slack"')
        if self.is_for_slack and self.scope is not Scope.ANSWER and not self.repos:
            raise ValueError(f'scope "{self.scope}" needs a repository; list those that it may use in repos')
        if self.is_for_slack and self.writes and not self.repos:
            raise ValueError("writes need a repository; list those that it may use in repos")
        _check_destination(self.report_to, self.repos)
        return self

    @property
    def is_automation(self) -> bool:
        return self.prompt is not None and bool(self.writes)

    @property
    def is_for_slack(self) -> bool:
        return self.source == SLACK or self.channels is not None

    def applies_to(self, source: str) -> bool:
        """Connecting Slack must not widen a rule that was written for GitHub, but a bar holds everywhere."""
        if self.is_for_slack:
            return source == SLACK
        return source == (self.source or GITHUB) or (self.source is None and self.action is Action.DROP)

    @property
    def named_senders(self) -> tuple[str, ...]:
        return self._qualified(tuple(entry for entry in self.senders if entry != ANYONE))

    @property
    def steerers(self) -> tuple[str, ...]:
        # Whoever may approve must be heard, and even an answer can need a tool call approved.
        gates = (*self.scope.gates, *([GateName.ACTION] if self.scope.gates or self.mcp else []))
        return (*self.named_senders, *(entry for gate in gates for entry in self.approvers_of(gate)))

    def approvers_of(self, gate: GateName) -> tuple[str, ...]:
        if gate in self.approvers:
            return self._qualified(self.approvers[gate])
        if gate is GateName.ACTION:
            return self.approvers_of(GateName.CHANGE)
        return tuple(entry for entry in self.named_senders if not entry.endswith("[bot]"))

    def _qualified(self, entries: tuple[str, ...]) -> tuple[str, ...]:
        """Anyone can register a Slack id as a GitHub login, so an id must never be compared with logins."""
        if not (self.is_for_slack or (self.report_to or "").startswith(SLACK)):
            return entries
        return tuple(f"{SLACK}:{entry}" if SLACK_ACCOUNT.fullmatch(entry) else entry for entry in entries)


class Schedule(Authority, extra="forbid", frozen=True):
    cron: Cron
    """Minute, hour, day, month and weekday. A new or changed schedule starts from now."""
    timezone: Zone = "UTC"
    """The zone of `cron`. A time that daylight saving skips runs at the jump, and a repeated one runs once."""
    prompt: str = Field(min_length=1)
    """The worker's task."""
    repo: Repo | None = None
    """The repository to check out. Any scope but `answer` requires it."""
    report_to: Destination
    """A Slack channel's id, an issue as `owner/name#7`, or `owner/name` for a new issue each time. On GitHub, it must
    be in `repo`."""

    @model_validator(mode="after")
    def _can_finish(self) -> Self:
        if self.scope is not Scope.ANSWER and self.repo is None:
            raise ValueError(f'scope "{self.scope}" needs a repository; name it in repo')
        if self.writes and self.repo is None:
            raise ValueError("writes need a repository; name it in repo")
        if self.required_gates and not self.approvers:
            raise ValueError("nobody could pass its gates; name them in approvers")
        _check_destination(self.report_to, (self.repo,) if self.repo else None)
        return self

    @property
    def rule(self) -> Rule:
        """Governs its tickets, and matches no event."""
        people = tuple(dict.fromkeys(entry for entries in self.approvers.values() for entry in entries))
        return Rule.model_construct(
            **{field: getattr(self, field) for field in (*Authority.model_fields, "prompt", "report_to")},
            repos=(self.repo,) if self.repo else None,
            senders=people if self.scope is Scope.ANSWER else (),
            action=Action.OPEN,
        )


def _check_destination(thread: str | None, repos: tuple[str, ...] | None) -> None:
    if thread and (place := Place(thread=thread)).source == GITHUB:
        repo = place.audience.removeprefix(f"{GITHUB}:")
        if [each.lower() for each in repos or ()] != [repo]:
            raise ValueError(f"a ticket reports only to its own repository; make {repo} the only one, or use a channel")


class Policy(BaseModel, extra="forbid", frozen=True):
    mode: Mode = Mode.OBSERVE
    """`"observe"` records what Signalbox would do, and `"live"` acts. With no usable model, the daemon only
    observes."""
    name: Login = "signalbox"
    """The name that people mention."""
    contact: str | None = Field(None, min_length=1, max_length=200)
    """Whom a refused teammate in Slack is told to ask. Unset, up to three people of the nearest rule are named."""
    people: dict[str, Person] = Field(default_factory=dict)
    """People whose accounts are linked, or who are in groups. An entry for either account covers both."""
    rules: tuple[Rule, ...] = ()
    """Who may ask for what. The first rule whose conditions all hold decides. An empty list matches nothing."""
    schedules: tuple[Schedule, ...] = ()
    """Tickets that open at set times. Each due time opens one, even if the last is unfinished."""

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        names: set[str] = set()
        groups = {group for person in self.people.values() for group in person.groups}
        for where, entry in self._entries():
            if entry.name in names:
                raise ValueError(f'{where}.name: "{entry.name}" is taken; give each rule and schedule its own')
            names.add(entry.name)
            approvers = [each for entries in entry.approvers.values() for each in entries]
            for key, entries in (("senders", getattr(entry, "senders", ())), ("approvers", approvers)):
                for group in (each.removeprefix("group:") for each in entries if each.startswith("group:")):
                    if group not in groups:
                        problem = f'nobody under [people] is in group "{group}"'
                        raise ValueError(f"{where}.{key}: {problem}; {suggestion(group, groups)}")
        return self

    @model_validator(mode="after")
    def _each_account_is_one_person(self) -> Self:
        for name, person in self.people.items():
            for source in (GITHUB, SLACK):
                account = person.account_on(source)
                if account and (first := self._owner(source, account)) != name:
                    raise ValueError(f'people.{name}.{source}: "{account}" is already {first}; list each person once')
        return self

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        """Whatever can govern a ticket."""
        return (*self.rules, *(schedule.rule for schedule in self.schedules))

    @property
    def known_repos(self) -> tuple[str, ...]:
        """The repositories that the operator has named in full."""
        listed = (repo for rule in self.all_rules for repo in (*(rule.repos or ()), rule.default_repo or ""))
        named = (repo.lower() for repo in listed if REPO_NAME.fullmatch(repo))
        return tuple(dict.fromkeys(named))

    def rule(self, name: str | None) -> Rule | None:
        return next((rule for rule in self.all_rules if rule.name == name), None)

    def allowing_rule(self, name: str | None) -> Rule | None:
        """None if the rule is gone, or now drops what it matches. Its open tickets then get nothing from it."""
        rule = self.rule(name)
        return rule if rule and rule.action is not Action.DROP else None

    def person(self, actor: Actor) -> Person | None:
        return self.people.get(self.name_of(actor) or "")

    def name_of(self, actor: Actor) -> str | None:
        """Under [people]."""
        if actor.source == CONSOLE:
            return actor.login if actor.login in self.people else None
        return None if actor.is_bot else self._owner(actor.source, actor.login)

    def called(self, login: str) -> str:
        """A Slack id means nothing to a reader, so its owner's name stands in."""
        return self._owner(SLACK, login) or login

    def is_live(self, rule_name: str | None) -> bool:
        rule = self.rule(rule_name)
        return ((rule.mode if rule else None) or self.mode) is Mode.LIVE

    def observing(self) -> Self:
        """This policy with nothing live."""
        unset = {
            key: tuple(each.model_copy(update={"mode": None}) for each in getattr(self, key))
            for key in ("rules", "schedules")
        }
        return self.model_copy(update={"mode": Mode.OBSERVE, **unset})

    @property
    def hash(self) -> str:
        text = self.model_dump_json(include=set(Policy.model_fields))
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def _owner(self, source: str, account: str) -> str | None:
        owners = (
            name for name, each in self.people.items() if (each.account_on(source) or "").lower() == account.lower()
        )
        return next(owners, None)

    def _entries(self) -> Iterator[tuple[str, Authority]]:
        for key, entries in (("rules", self.rules), ("schedules", self.schedules)):
            yield from ((f"{key}[{position}]", entry) for position, entry in enumerate(entries))
