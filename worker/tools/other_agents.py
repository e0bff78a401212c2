"""Calls that models know from Claude Code, Codex, opencode, Gemini CLI and pi, and that need more than a new name."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from tickets.db.ledger import Refusal
from worker.tools.arguments import by_alias, fitted, squeezed

Arguments = dict[str, Any]
Call = tuple[str, Arguments]

ALIASES = (
    "shell: Bash exec_command shell_command local_shell run_shell_command run_terminal_cmd execute_bash",
    "search: Glob find find_files file_search",
    "edit_file: str_replace_editor str_replace_based_edit_tool",
    "todo: TodoWrite update_plan write_todos",
    "delegate: Task Agent",
    "remember: save_memory",
)
NAMES = by_alias(ALIASES)
# Other agents ask for a caption for whoever is watching. It cannot change what one of these tools does.
_CAPTIONS = ("description", "explanation", "justification", "reason", "instruction")
_CAPTIONED = (
    "shell",
    "background",
    "read_file",
    "search",
    "edit_file",
    "write_file",
    "apply_patch",
    "todo",
    "stay_silent",
)
_SHELL_ARGUMENTS = by_alias(("command: cmd", "workdir: cwd directory dir_path", "run_in_background: is_background"))
_EDITOR_TOOLS = {"view": "read_file", "create": "write_file", "str_replace": "edit_file", "insert": "edit_file"}
_PATCH_COMMAND = re.compile(r"\s*apply_?patch\s*<<\s*(['\"]?)(\w+)\1\n(\*\*\* Begin Patch\n.*)\n\2\s*", re.DOTALL)
# From these on, a `timeout` is in milliseconds: as Claude Code and opencode mean it, and as nobody means seconds.
_BASH_MILLISECONDS, _ANY_MILLISECONDS = 1_000, 10_000
_STRING, _NUMBER, _BOOLEAN, _ARRAY = ({"type": kind} for kind in ("string", "number", "boolean", "array"))


def translated(called: str, name: str, arguments: Arguments) -> Call:
    """`name` is the tool that usually does the work of the one `called`. What is not recognised is passed on."""
    given = {key: value for key, value in arguments.items() if not (name in _CAPTIONED and key in _CAPTIONS)}
    return shape(squeezed(called), given) if (shape := _SHAPES.get(name)) else (name, given)


def _shell(called: str, given: Arguments) -> Call:
    if len(renamed := {_SHELL_ARGUMENTS.get(squeezed(key), key): value for key, value in given.items()}) == len(given):
        given = renamed
    if isinstance(command := given.get("command"), str) and command.startswith('["'):
        command = words if len(words := fitted(command, _ARRAY)) > 1 else command
    match command:
        case ["apply_patch", str(patch)] if not given.get("workdir"):
            return "apply_patch", {"patch": patch}
        case [str(program), "-c" | "-lc", str(script)] if program.rpartition("/")[2] in ("bash", "sh", "zsh"):
            given["command"] = script
        case [str(script)]:
            given["command"] = script
        case [*words] if all(isinstance(word, str | int) for word in words):
            given["command"] = shlex.join(map(str, words))
    if (found := _PATCH_COMMAND.fullmatch(str(given.get("command")))) and not given.get("workdir"):
        return "apply_patch", {"patch": found[3]}
    # Codex's hints on when to show output, and how much. Here a result comes whole, or with the rest in a file.
    for hint in ("yield_time_ms", "max_output_tokens"):
        given.pop(hint, None)
    if isinstance(timeout := fitted(given.get("timeout_ms"), _NUMBER), int | float) and not given.get("timeout"):
        given["timeout"] = min(timeout / 1000, _ANY_MILLISECONDS - 1)
        del given["timeout_ms"]
    elif isinstance(timeout := fitted(given.get("timeout"), _NUMBER), int | float) and timeout >= (
        _BASH_MILLISECONDS if called == "bash" else _ANY_MILLISECONDS
    ):
        given["timeout"] = min(timeout / 1000, _ANY_MILLISECONDS - 1)
    if fitted(given.pop("run_in_background", False), _BOOLEAN) is not True:
        return "shell", given
    given.pop("timeout", None)  # it ends with the turn
    return "background", given


def _search(called: str, given: Arguments) -> Call:
    if called in NAMES and (key := next((key for key in ("pattern", "query") if key in given), None)):
        given["glob"] = given.pop(key)
    return "search", given


def _editor(called: str, given: Arguments) -> Call:
    if called not in NAMES:
        return "edit_file", given
    if (name := _EDITOR_TOOLS.get(str(given.pop("command", "")))) is None:
        raise Refusal(f"`command` must be one of: {', '.join(_EDITOR_TOOLS)}.")
    match fitted(given.get("view_range"), _ARRAY):
        case [first, last]:
            given |= {"view_range": None, "start_line": first, "end_line": last}
    if name == "edit_file" and given.get("new_str") is None and "insert_text" not in given:
        given["new_str"] = ""
    return name, given


def _patch(_: str, given: Arguments) -> Call:
    if "\n" in str(given.get("path", "")) and "patch" not in given:
        given["patch"] = given.pop("path")
    return "apply_patch", given


def _todo(_: str, given: Arguments) -> Call:
    if (key := next((key for key in ("todos", "plan") if key in given), None)) is None:
        return "todo", given
    lists: Arguments = {"open": [], "done": []}
    for item in fitted(given.pop(key), _ARRAY) or ():
        fields = item if isinstance(item, dict) else {"content": item}
        text = next((fields[key] for key in ("content", "step", "description") if key in fields), item)
        if fields.get("status") != "cancelled":
            lists["done" if fields.get("status") == "completed" else "open"].append(text)
    return "todo", given | lists


def _delegate(called: str, given: Arguments) -> Call:
    if called in NAMES and "prompt" in given:
        given.pop("description", None)
        given.pop("subagent_type", None)  # there is one kind
        given["tasks"] = [{"task": given.pop("prompt")}]
    return "delegate", given


_SHAPES: dict[str, Callable[[str, Arguments], Call]] = {
    "shell": _shell,
    "search": _search,
    "edit_file": _editor,
    "apply_patch": _patch,
    "todo": _todo,
    "delegate": _delegate,
}
