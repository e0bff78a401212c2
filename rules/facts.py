"""What rules need to know but cannot find out. The router looks facts up and hands them in as values."""

from collections.abc import Mapping
from dataclasses import dataclass

Facts = Mapping[str, str]

PERMISSIONS = ("read", "triage", "write", "maintain", "admin")


@dataclass(frozen=True)
class Permission:
    """A person's role in a repository: one of PERMISSIONS, or "none"."""

    repo: str
    login: str

    @property
    def key(self) -> str:
        return f"permission:{self.repo}:{self.login}".lower()

    def __str__(self) -> str:
        return f"{self.login}'s permission on {self.repo}"


@dataclass(frozen=True)
class OwnLogin:
    """The account that Signalbox posts as, or "" if it has none."""

    source: str

    @property
    def key(self) -> str:
        return f"own_login:{self.source}"

    def __str__(self) -> str:
        return f"Signalbox's own login on {self.source}"


Fact = Permission | OwnLogin


class FactNeeded(Exception):
    def __init__(self, fact: Fact) -> None:
        super().__init__(f"needs {fact}")
        self.fact = fact


def known(facts: Facts, fact: Fact) -> str:
    if fact.key not in facts:
        raise FactNeeded(fact)
    return facts[fact.key]


def has_permission(facts: Facts, repo: str, login: str, at_least: str) -> bool:
    return known(facts, Permission(repo, login)) in PERMISSIONS[PERMISSIONS.index(at_least) :]
