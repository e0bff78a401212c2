"""The policy, budgets and `[repos]` tables that a process works under. A reload replaces all at once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rules.policy import Policy
from rules.renames import Rename, policy_after, tables_after
from tickets.models.settings import Budgets

# Each table holds the router's keys and the worker's, whose types this package cannot import.
_Tables = Mapping[str, Any]
_seen: "ContextVar[dict[LiveConfig, tuple[Policy, Budgets, _Tables]] | None]" = ContextVar("seen", default=None)


class LiveConfig:
    def __init__(self, policy: Policy, budgets: Budgets, repos: _Tables | None = None) -> None:
        self._current = self._written = (policy, budgets, repos or {})
        self._renames: tuple[Rename, ...] = ()

    @property
    def policy(self) -> Policy:
        return self._read()[0]

    @property
    def written(self) -> Policy:
        """As the config has it, with whatever names repositories had then."""
        return self._written[0] if self._renames else self.policy

    @property
    def budgets(self) -> Budgets:
        return self._read()[1]

    @property
    def repos(self) -> _Tables:
        return self._read()[2]

    def replace(self, policy: Policy, budgets: Budgets, repos: _Tables | None = None) -> None:
        """With no `repos`, the tables stay."""
        self._written = (policy, budgets, self._written[2] if repos is None else repos)
        self._current = (policy_after(self._renames, policy), budgets, tables_after(self._renames, self._written[2]))

    def follow(self, renames: tuple[Rename, ...]) -> None:
        if renames != self._renames:
            self._renames = renames
            self.replace(*self._written)

    def earlier_holders(self, repo: str) -> int:
        return sum(each.old == repo.lower() for each in self._renames)

    def _read(self) -> tuple[Policy, Budgets, _Tables]:
        seen = _seen.get()
        return self._current if seen is None else seen.setdefault(self, self._current)


@contextmanager
def pin_config() -> Iterator[None]:
    """Every transaction runs in this, so that one rule cannot allow what the next policy's rule then carries out."""
    token = _seen.set({})
    try:
        yield
    finally:
        _seen.reset(token)
