"""`signalbox --help`, with the commands grouped by task. Typer's own panels need Rich, which is slow to import."""

from typing import Any

from typer.core import TyperGroup

TASKS = {
    "Get started": ("demo", "ask", "init", "doctor"),
    "Run the service": ("serve", "work", "pause", "unpause"),
    "See what is happening": ("inbox", "digest", "tickets", "show", "events", "artifacts"),
    "Approve and steer": ("approve", "reject", "reply", "stop", "resume", "retry", "dismiss"),
    "Explain decisions": ("why", "backtest", "observe", "audit"),
    "Manage access and data": ("sign-in", "token", "backup", "restore", "memory"),
}


class GroupedByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        room = formatter.width - width - 4  # the indent, and the gap between the columns
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(room)) for name in names]
                )
