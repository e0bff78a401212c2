"""The checks' results on commits that changes are compared with."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from worker import file_locks
from worker.evidence.runs import Run

# Tests also depend on the date and on the machine, so an old result could blame a change for what it did not do.
_KEEP_SECONDS = 86_400
"""Recipes: how long the base commit's test results are cached."""
_LOCK_CHARS = 3  # keys that begin alike share a lock, so lock files never have to be removed


class Baselines:
    def __init__(self, parent: Path) -> None:
        """In `data_dir`, every ticket shares them. In a workspace, they are that ticket's alone."""
        self._folder = parent / "baselines"

    async def get(self, key: str, run: Callable[[], Awaitable[Run]], seconds: float) -> Run:
        """Tickets that need the same one run it once, and the others wait for up to `seconds`."""
        file = self._folder / f"{key}.json"
        with suppress(TimeoutError):
            async with file_locks.held(self._folder / "locks" / key[:_LOCK_CHARS], seconds, ""):
                self._remove_old()
                with suppress(OSError, ValidationError):  # a crash can leave half of one
                    return Run.model_validate_json(file.read_bytes())
                self.put(key, found := await run())
                return found
        return await run()

    def put(self, key: str, run: Run) -> None:
        """Unless it could go better another time."""
        if run.checks and not run.met_outage and not any(check.ended_by for check in run.checks):
            with suppress(OSError):
                self._folder.mkdir(exist_ok=True)
                text = run.model_dump_json(exclude={"checks": {"__all__": {"output"}}})
                (self._folder / f"{key}.json").write_text(text, "utf-8")

    def _remove_old(self) -> None:
        for file in self._folder.glob("*.json"):
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    file.unlink()
