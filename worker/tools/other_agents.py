"""Calls that models know from Claude Code, Codex, opencode, Gemini CLI and pi, and that need more than a new name."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from adapters.text import first_few
from tickets.db.ledger import Refusal
from worker.files import WORKSPACE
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
# Codex's hints on when to show output, how much, and from which shell. Here it comes whole, or with the rest in a file.
_HINTS = ("yield_time_ms", "max_output_tokens", "login")
# These ask for nothing while they are off.
_SWITCHES = ("tty", "with_escalated_permissions", "require_user_approval")
_LISTINGS = ("ls", "list", "listdir", "listdirectory", "listfiles")
_EDITOR_TOOLS = {"view": "read_file", "create": "write_file", "str_replace": "edit_file", "insert": "edit_file"}
_PATCH_COMMAND = re.compile(r"\s*apply_?patch\s*<<\s*(['\"]?)(\w+)\1\n(\*\*\* Begin Patch\n.*)\n\2\s*", re.DOTALL)
# From these on, a `timeout` is in milliseconds: as Claude Code's Bash means it, and as nobody means seconds. A `bash`
# can be opencode's or pi's, which differ, and too long a wait does less harm than too short a one.
_BASH_MILLISECONDS, _ANY_MILLISECONDS = 1_000, 10_000
_STRING, _NUMBER, _BOOLEAN, _ARRAY = ({"type": kind} for kind in ("string", "number", "boolean", "array"))


def translated(called: str, name: str, arguments: Arguments) -> Call:
    """`name` is the tool that usually does the work of the one `called`. What is not recognised is passed on."""
    given = {key: value for key, value in arguments.items() if not (name in _CAPTIONED and key in _CAPTIONS)}
    return shape(called, given) if (shape := _SHAPES.get(name)) else (name, given)


def _shell(called: str, given: Arguments) -> Call:
    if len(renamed := {_SHELL_ARGUMENTS.get(squeezed(key), key): value for key, value in given.items()}) == len(given):
        given = renamed
    off = [key for key in _SWITCHES if fitted(given.get(key), _BOOLEAN) is False]
    given = {key: value for key, value in given.items() if key not in (*_HINTS, *off)}
    if isinstance(command := given.get("command"), str) and command.startswith('["'):
        command = words if len(words := fitted(command, _ARRAY)) > 1 else command
    match command:
        case ["apply_patch", str(patch)]:
            return _patch_command(patch, given)
        case [str(program), "-c" | "-lc", str(script)] if program.rpartition("/")[2] in ("bash", "sh", "zsh"):
            given["command"] = script
        case [str(script)]:
            given["command"] = script
        case [*words] if all(isinstance(word, str | int) for word in words):
            given["command"] = shlex.join(map(str, words))
    if found := _PATCH_COMMAND.fullmatch(str(given.get("command"))):
        return _patch_command(found[3], given)
    if isinstance(timeout := fitted(given.get("timeout_ms"), _NUMBER), int | float) and not given.get("timeout"):
        given["timeout"] = min(timeout / 1000, _ANY_MILLISECONDS - 1)
        del given["timeout_ms"]
    elif isinstance(timeout := fitted(given.get("timeout"), _NUMBER), int | float) and timeout >= (
        _BASH_MILLISECONDS if called == "Bash" else _ANY_MILLISECONDS
    ):
        given["timeout"] = min(timeout / 1000, _ANY_MILLISECONDS - 1)
    if fitted(given.pop("run_in_background", False), _BOOLEAN) is not True:
        return "shell", given
    given.pop("timeout", None)  # it ends with the turn
    return "background", given


def _patch_command(patch: str, given: Arguments) -> Call:
    """The tool changes the real checkout from its top, so whatever asks for something else must not be dropped."""
    harmless = ["command", "timeout", "timeout_ms", "run_in_background"]
    if given.get("workdir") in (".", "./", WORKSPACE, f"{WORKSPACE}/"):
        harmless.append("workdir")
    if others := [f"`{key}`" for key, value in given.items() if value and key not in harmless]:
        raise Refusal(
            f"Not run: apply_patch is no command here, but a tool that changes your own checkout, from its top. It "
            f"takes no {first_few(others, 10)}. In the shell, use `git apply` with a unified diff."
        )
    return "apply_patch", {"patch": patch}


def _read(called: str, given: Arguments) -> Call:
    if squeezed(called) in _LISTINGS and not any(value and isinstance(value, str) for value in given.values()):
        given = {key: value for key, value in given.items() if value} | {"path": "."}
    return "read_file", given


def _search(called: str, given: Arguments) -> Call:
    if squeezed(called) in NAMES and (key := next((key for key in ("pattern", "query") if key in given), None)):
        given["glob"] = given.pop(key)
    return "search", given


def _editor(called: str, given: Arguments) -> Call:
    if squeezed(called) not in NAMES:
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
    if squeezed(called) in NAMES and "prompt" in given:
        given.pop("description", None)
        given.pop("subagent_type", None)  # there is one kind
        given["tasks"] = [{"task": given.pop("prompt")}]
    return "delegate", given


_SHAPES: dict[str, Callable[[str, Arguments], Call]] = {
    "shell": _shell,
    "read_file": _read,
    "search": _search,
    "edit_file": _editor,
    "apply_patch": _patch,
    "todo": _todo,
    "delegate": _delegate,
}
