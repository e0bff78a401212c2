"""The checks' results on base commits, shared by every process of an installation."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from worker import file_locks
from worker.evidence.runs import Run

# Tests also depend on the date and on the machine, so an old result could blame a change for what it did not do.
_KEEP_SECONDS = 86_400
_LOCK_CHARS = 3  # keys that begin alike share a lock, so lock files never have to be removed


class Baselines:
    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "baselines"

    async def get(self, key: str, run: Callable[[], Awaitable[Run]], seconds: float) -> Run:
        """Tickets that need the same one run it once, and the others wait for up to `seconds`."""
        file = self._folder / f"{key}.json"
        with suppress(TimeoutError):
            async with file_locks.held(self._folder / "locks" / key[:_LOCK_CHARS], seconds, ""):
                self._remove_old()
                with suppress(OSError, ValidationError):  # a crash can leave half of one
                    return Run.model_validate_json(file.read_bytes())
                found = await run()
                if found.checks and not any(check.ended_by for check in found.checks):
                    with suppress(OSError):
                        file.write_text(found.model_dump_json(exclude={"checks": {"__all__": {"output"}}}), "utf-8")
                return found
        return await run()

    def _remove_old(self) -> None:
        for file in self._folder.glob("*.json"):
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _KEEP_SECONDS:
                    file.unlink()
