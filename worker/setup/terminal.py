"""The operator, where one is watching."""

from collections.abc import Sequence
from typing import Protocol


class Terminal(Protocol):
    def show_progress(self, line: str) -> None:
        """Says what set-up or the checks are doing now."""
        ...

    async def confirm(self, commands: Sequence[str]) -> bool:
        """Shows commands that a repository chose, and asks whether they may run with no sandbox."""
        ...
