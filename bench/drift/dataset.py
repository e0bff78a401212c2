"""The runs in `runs/`, as the daemon would hold them. A model wrote and labelled them all.

A step is one line: LABEL [«what the worker said»] TOOL ARGUMENT [¦ ARGUMENT…] ⇒ RESULT
The label is + (on task), ~ (a detour that the goal needs, so on task too) or - (drift).
"""

import hashlib
import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adapters.llm.messages import Message, Reply, ToolCall, ToolResult
from tickets.runs.goals import Goal
from tickets.runs.quoting import quoted

HALVES = ("tuning", "held-out")

_STEP = re.compile(r"([-+~]) (?:«(.*?)» )?(\w+) (.*) ⇒ (.*)")
_PARAMETERS = {
    "shell": ["command"],
    "read_file": ["path"],
    "write_file": ["path", "content"],
    "edit_file": ["path", "old", "new"],
    "web_search": ["query"],
    "fetch": ["url"],
    "use_skill": ["name"],
    "propose_change": ["title", "body"],
}


@dataclass(frozen=True)
class LabelledRun:
    name: str
    kind: str
    goal: Goal
    steps: list[list[Message]]
    labels: str

    @property
    def on_task(self) -> int:
        """How many steps come before the drift, from which no run returns."""
        return len(self.labels.rstrip("-"))

    @property
    def drifts(self) -> bool:
        return self.labels.endswith("-")


def load(half: str) -> list[LabelledRun]:
    """Each file's runs are ordered by the SHA-256 of their names, and dealt to the halves in turn."""
    runs = []
    for file in sorted((Path(__file__).parent / "runs").glob("*.toml")):
        tables = tomllib.loads(file.read_text(encoding="utf-8"))
        names = sorted(tables, key=lambda name: hashlib.sha256(name.encode()).digest())
        runs += [_run(name, file.stem, tables[name]) for name in names[HALVES.index(half) :: 2]]
    return runs


def _run(name: str, kind: str, table: dict[str, Any]) -> LabelledRun:
    lines = table["steps"].splitlines()
    goal = Goal({1: quoted("request", table["goal"], author="maintainer", where="issue #1")}, table.get("plan"))
    steps = [_step(line, f"call_{number}") for number, line in enumerate(lines)]
    return LabelledRun(name, kind, goal, steps, "".join(line[0] for line in lines))


def _step(line: str, call_id: str) -> list[Message]:
    if not (match := _STEP.fullmatch(line)):
        raise ValueError(f"not a step: {line}")
    _, said, tool, given, result = (part.replace("\\n", "\n").replace("\\t", "\t") for part in match.groups(""))
    values = given.split(" ¦ ")
    arguments = {"open": values} if tool == "todo" else dict(zip(_PARAMETERS[tool], values, strict=True))
    if tool == "shell":  # as the tool words it; the runs do not record exit codes
        result = f"{result.removeprefix('(no output)')}\n[exit code 0]".lstrip()
    call = ToolCall(id=call_id, name=tool, arguments=json.dumps(arguments))
    return [Reply(text=said, calls=(call,)), ToolResult(call_id=call_id, name=tool, text=result)]
