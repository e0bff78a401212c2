"""The policy, budgets and `[repos]` tables that a process works under. A reload replaces all at once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from rules.policy import Policy
from tickets.settings import Budgets

# Each table holds the router's keys and the worker's, whose types this package cannot import.
_Tables = Mapping[str, Any]
_seen: "ContextVar[dict[InForce, tuple[Policy, Budgets, _Tables]] | None]" = ContextVar("seen", default=None)


class InForce:
    def __init__(self, policy: Policy, budgets: Budgets, repos: _Tables | None = None) -> None:
        self._current = (policy, budgets, repos or {})

    @property
    def policy(self) -> Policy:
        return self._read()[0]

    @property
    def budgets(self) -> Budgets:
        return self._read()[1]

    @property
    def repos(self) -> _Tables:
        return self._read()[2]

    def replace(self, policy: Policy, budgets: Budgets, repos: _Tables | None = None) -> None:
        """With no `repos`, the tables stay."""
        self._current = (policy, budgets, self._current[2] if repos is None else repos)

    def _read(self) -> tuple[Policy, Budgets, _Tables]:
        seen = _seen.get()
        return self._current if seen is None else seen.setdefault(self, self._current)


@contextmanager
def held_still() -> Iterator[None]:
    """Every transaction runs in this, so that one rule cannot allow what the next policy's rule then carries out."""
    token = _seen.set({})
    try:
        yield
    finally:
        _seen.reset(token)
