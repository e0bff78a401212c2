"""What routing is told, and what it concludes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from rules.facts import Facts
from rules.policy import Rule
from rules.scope import Scope
from rules.text.commands import Command


class Decision(StrEnum):
    PENDING = "pending"
    DROPPED = "dropped"
    DUPLICATE = "duplicate"
    COMMAND = "command"
    FORWARDED = "forwarded"
    TRIAGE = "triage"
    IGNORED = "ignored"
    ANSWERED = "answered"
    OPENED = "opened"


@dataclass(frozen=True)
class ThreadTicket:
    """As much of a ticket in the event's thread as routing needs."""

    id: int
    rule: str | None
    scope: Scope
    requesters: frozenset[str]
    follows: bool  # false once cancelled or failed, and for tickets that "anyone" opened
    is_done: bool = False
    owns_pull: bool = False  # the thread is its own open pull request
    repo: str | None = None
    link: int | None = None  # shared by the tickets of one request
    is_scope_chosen: bool = False  # by its requester, and not by its rule


@dataclass(frozen=True)
class Situation:
    facts: Facts = field(default_factory=dict)
    tickets: tuple[ThreadTicket, ...] = ()  # newest first
    first_seen_as: str | None = None  # the event that already claimed this trigger
    live_since: Mapping[str, datetime] = field(default_factory=dict)  # by rule
    bot_turns: int = 0  # events of bots that were acted on in this thread since a person's last
    allowed_today: Mapping[str, int] = field(default_factory=dict)  # this sender's events, by rule
    under_way: Mapping[str, str] = field(default_factory=dict)  # what already deals with a red branch, by rule
    cannot_look_up: bool = False  # a look-up has just failed, so do what can safely be done without


@dataclass(frozen=True)
class Grant:
    """The authority that a new mandate records."""

    rule: Rule
    scope: Scope
    as_anyone: bool = False
    repos: tuple[str, ...] = ()  # those that the request could mean and its sender may use
    is_named: bool = False  # the request names `repos`, and so means them all


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: str
    rule: str | None = None
    observed: bool = False
    tickets: tuple[int, ...] = ()
    command: Command | None = None
    wakes: bool = False
    is_pull_news: bool = False
    is_rewording: bool = False
    grant: Grant | None = None
    also: tuple["Verdict", ...] = ()  # for the other linked tickets that a follow-up reaches
