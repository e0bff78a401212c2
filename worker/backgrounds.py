"""A run's background commands, by number, and which of them ended without the model's knowing."""

from pathlib import Path

from tickets.db.ledger import Refusal
from worker.sandbox.background import Background
from worker.sandbox.group import Group

MAX_RUNNING = 4
"""Tools: the background commands of one worker at once."""
MAX_SECONDS = 7_200
"""Tools: one background command."""
_MAX_KEPT = 16  # with their unread output


class Backgrounds:
    def __init__(self, folder: Path) -> None:
        # Holds an empty file for each command that the model believes to be running. On disk, to outlast a crash.
        self._folder = folder
        self._commands: dict[int, Background] = {}
        self._last = 0

    @property
    def running(self) -> list[int]:
        return [number for number, each in self._commands.items() if each.is_running]

    async def start(self, group: Group, command: str) -> int:
        running = self.running
        if len(running) >= MAX_RUNNING:
            raise Refusal(f"At most {MAX_RUNNING} can run at once. Stop one of {', '.join(map(str, running))} first.")
        if len(self._commands) >= _MAX_KEPT:
            self.mark_seen(oldest := min(self._commands.keys() - running))
            del self._commands[oldest]
        number = self._last + 1
        self._commands[number] = await group.start(f"background-{number}", command, MAX_SECONDS)
        self._last = number
        self._folder.mkdir(exist_ok=True)
        (self._folder / str(number)).touch()
        return number

    def get(self, number: int) -> Background:
        if number not in self._commands:
            known = ", ".join(map(str, self._commands)) or "none"
            raise Refusal(f"This turn has no background command {number}. It has: {known}.")
        return self._commands[number]

    def mark_seen(self, number: int) -> None:
        (self._folder / str(number)).unlink(missing_ok=True)

    def news(self) -> str | None:
        lines = []
        for number in sorted(int(mark.name) for mark in self._folder.glob("*") if mark.name.isdecimal()):
            command = self._commands.get(number)
            if command is None or not command.is_running:
                self.mark_seen(number)
                how = ending_of(command) if command else "killed when your last turn ended"
                lines.append(f"Background command {number} is over: {how}.")
        return " ".join(lines) or None


def ending_of(command: Background) -> str:
    return command.result.ending if command.result else f"not run, because {command.failure}"
