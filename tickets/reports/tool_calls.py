"""A tool call as a person reads it, in the terminal and in the console."""

import json
import re
from collections.abc import Iterator
from typing import Any

from adapters.llm.messages import ToolCall
from adapters.text import counted, first_few

_NAMED_FILES = 5
# In Codex's format, or in a unified diff.
_PATCHED = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |--- a/|\+\+\+ (?:b/|(?!/dev/null)))([^\t\n]+)", re.M)


def arguments_of(call: ToolCall) -> dict[str, str]:
    """Strings lose their quotes and escapes, also those in a list of objects, such as `edits`."""
    return {name: _plain(value) for name, value in _flattened(_parsed(call))}


def gist(call: ToolCall) -> str:
    """What it acts on. Models give arguments in any order, so the first one may say nothing."""
    given = _parsed(call)
    if command := given.get("command"):
        return f"{_place(given)}{command}"
    if patched := _PATCHED.findall(str(given.get("patch", ""))):
        return first_few(list(dict.fromkeys(patched)), _NAMED_FILES)
    subject = " in ".join(_words(given[name]) for name in ("pattern", "glob", "path") if given.get(name))
    return f"{subject}{_extent(given)}" if subject else ""


def _place(given: dict[str, Any]) -> str:
    """Goes before a command that does not run at the top of the worker's own checkout, where no cut can hide it."""
    places = [f"{word} {given[name]}" for word, name in (("on", "on"), ("in", "workdir")) if given.get(name)]
    return f"({', '.join(places)}) " if places else ""


def _extent(given: dict[str, Any]) -> str:
    if isinstance(edits := given.get("edits"), list) and edits:
        return f", {counted(len(edits), 'edit')}"
    first, last = given.get("start_line"), given.get("end_line")
    if isinstance(limit := given.get("limit"), int) and isinstance(first, int) and not last:
        return f", {counted(limit, 'line')} from line {first}"
    if not (first or last):
        return ""
    return f", lines {first or 1} to {last}" if last else f", from line {first}"


def _parsed(call: ToolCall) -> dict[str, Any]:
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        arguments = None
    return arguments if isinstance(arguments, dict) else {"arguments": call.arguments}


def _flattened(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        if isinstance(value, list) and value and all(each and isinstance(each, dict) for each in value):
            yield from ((f"{name} {at}: {key}", each[key]) for at, each in enumerate(value, 1) for key in each)
        else:
            yield name, value


def _words(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
