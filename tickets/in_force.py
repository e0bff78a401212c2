"""The policy and the budgets that a process works under. A reload replaces both at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rules.policy import Policy
from tickets.settings import Budgets

_seen: "ContextVar[dict[InForce, tuple[Policy, Budgets]] | None]" = ContextVar("seen", default=None)


class InForce:
    def __init__(self, policy: Policy, budgets: Budgets) -> None:
        self._current = (policy, budgets)

    @property
    def policy(self) -> Policy:
        return self._read()[0]

    @property
    def budgets(self) -> Budgets:
        return self._read()[1]

    def replace(self, policy: Policy, budgets: Budgets) -> None:
        self._current = (policy, budgets)

    def _read(self) -> tuple[Policy, Budgets]:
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
