"""The operator's allowlist. Validation is strict because a typo must never widen access."""

import hashlib
import re
from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, PositiveInt, field_validator, model_validator

from rules.events import GITHUB_KINDS
from rules.facts import PERMISSIONS
from rules.scope import GateName, Scope

ANYONE = "anyone"
_LOGIN = re.compile(r"[A-Za-z0-9][\w-]*(\[bot\])?", re.ASCII)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that is not among `choices`."""
    choices = sorted(choices)
    if close := get_close_matches(word, choices, n=1):
        return f'did you mean "{close[0]}"?'
    return f"use one of: {', '.join(choices)}" if choices else "none is defined"


def _check_login(login: str) -> str:
    if not _LOGIN.fullmatch(login):
        raise ValueError(f'"{login}" is not a login; write it bare, with no "@" or spaces')
    return login


def _check_audience(entry: str) -> str:
    prefix, colon, value = entry.partition(":")
    if not colon:
        return _check_login(entry)
    if prefix not in ("group", "permission"):
        raise ValueError(f'"{prefix}:" is not known; {suggestion(prefix, ["group", "permission"])}')
    if prefix == "permission" and value not in PERMISSIONS:
        raise ValueError(f'"{value}" is not a permission; {suggestion(value, PERMISSIONS)}')
    return entry


def _check_approver(entry: str) -> str:
    if entry == ANYONE or entry.endswith("[bot]"):
        raise ValueError(f'"{entry}" cannot approve; name people, a group or a permission')
    return _check_audience(entry)


def _check_kind(pattern: str) -> str:
    if not any(fnmatchcase(kind, pattern) for kind in GITHUB_KINDS):
        wildcards = {f"{kind.partition('.')[0]}.*" for kind in GITHUB_KINDS}
        raise ValueError(f'"{pattern}" matches no event; {suggestion(pattern, GITHUB_KINDS | wildcards)}')
    return pattern


def _check_repo(pattern: str) -> str:
    if not re.fullmatch(r"\*|[\w.*?-]+/[\w.*?-]+", pattern):
        raise ValueError(f'"{pattern}" is not a repository; write "owner/name" or "owner/*"')
    return pattern


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression ({error}); put a backslash before punctuation") from None
    return pattern


Approvers = tuple[Annotated[str, AfterValidator(_check_approver)], ...]


class Mode(StrEnum):
    OBSERVE = "observe"
    LIVE = "live"


class Action(StrEnum):
    OPEN = "open"
    TRIAGE = "triage"
    DROP = "drop"


class Person(BaseModel, extra="forbid", frozen=True):
    github: Annotated[str, AfterValidator(_check_login)] | None = None
    slack: str | None = None
    groups: tuple[str, ...] = ()


class Rule(BaseModel, extra="forbid", frozen=True):
    name: str = Field(min_length=1)
    mode: Mode | None = None
    source: Literal["github"] | None = None
    events: tuple[Annotated[str, AfterValidator(_check_kind)], ...] | None = None
    repos: tuple[Annotated[str, AfterValidator(_check_repo)], ...] | None = None
    senders: tuple[Annotated[str, AfterValidator(_check_audience)], ...]
    mention: bool = False
    labels: tuple[str, ...] | None = None
    text: Annotated[str, AfterValidator(_check_pattern)] | None = None
    action: Action = Action.TRIAGE
    scope: Scope = Scope.ANSWER
    gates: tuple[GateName, ...] | None = None
    approvers: dict[GateName, Approvers] = Field(default_factory=dict)
    four_eyes: bool = False
    prompt: str | None = None
    per_sender_per_day: PositiveInt = 5  # applies to senders whom only "anyone" lets in

    @field_validator("approvers", mode="before")
    @classmethod
    def _one_list_serves_every_gate(cls, value: object) -> object:
        if not isinstance(value, list | tuple):
            return value
        return dict.fromkeys(GateName, tuple(_check_approver(str(entry)) for entry in value))

    @property
    def required_gates(self) -> tuple[GateName, ...]:
        return tuple(gate for gate in self.scope.gates if self.gates is None or gate in self.gates)

    @property
    def named_senders(self) -> tuple[str, ...]:
        return tuple(entry for entry in self.senders if entry != ANYONE)

    @property
    def steerers(self) -> tuple[str, ...]:
        return (*self.named_senders, *(entry for gate in self.scope.gates for entry in self.approvers_of(gate)))

    def approvers_of(self, gate: GateName) -> tuple[str, ...]:
        people = tuple(entry for entry in self.named_senders if not entry.endswith("[bot]"))
        return self.approvers.get(gate, people)


class Policy(BaseModel, extra="forbid", frozen=True):
    mode: Mode = Mode.OBSERVE
    name: Annotated[str, AfterValidator(_check_login)] = "signalbox"
    people: dict[str, Person] = Field(default_factory=dict)
    rules: tuple[Rule, ...] = ()

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        groups = {group for person in self.people.values() for group in person.groups}
        for position, rule in enumerate(self.rules):
            if self.rule(rule.name) is not rule:
                raise ValueError(f'rules[{position}].name: "{rule.name}" is taken; give each rule its own')
            approvers = [entry for entries in rule.approvers.values() for entry in entries]
            for key, entries in (("senders", rule.senders), ("approvers", approvers)):
                for group in (entry.removeprefix("group:") for entry in entries if entry.startswith("group:")):
                    if group not in groups:
                        raise ValueError(
                            f'rules[{position}].{key}: nobody under [people] is in group "{group}"; '
                            + suggestion(group, groups)
                        )
        return self

    def rule(self, name: str | None) -> Rule | None:
        return next((rule for rule in self.rules if rule.name == name), None)

    def is_live(self, rule_name: str | None) -> bool:
        rule = self.rule(rule_name)
        return ((rule.mode if rule else None) or self.mode) is Mode.LIVE

    def observing(self) -> Self:
        """This policy with nothing live."""
        rules = tuple(rule.model_copy(update={"mode": None}) for rule in self.rules)
        return self.model_copy(update={"mode": Mode.OBSERVE, "rules": rules})

    @property
    def hash(self) -> str:
        text = self.model_dump_json(include=set(Policy.model_fields))
        return hashlib.sha256(text.encode()).hexdigest()[:12]
