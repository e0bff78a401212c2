"""Explains what a command could not write. Its own error seldom names the cause, and `git stash` gives none."""

import re

from rules.scope import Scope
from worker.setup.reports import LOG_FILE
from worker.tools.base import ToolContext

_REFUSED = re.compile(r"read-only file ?system|\bEROFS\b|\[Errno 30\]", re.IGNORECASE)
# What Node, SQLite and others make of it.
_DISGUISED = re.compile(r"ENOENT.{0,40}, (?:mkdir|mkdtemp)|unable to open database file|readonly database")
# What a shell does not run: a here-document, a quoted word other than the script of `sh -c`, and a comment.
_TEXT = re.compile(
    r"""
      (?P<script>\b(?:ba)?sh\ -\w{0,4}c\ (?:'(?P<single>[^']*)'|"(?P<double>[^"]*)"))
    | (?<!<)<<-?\ ?['"\\]?(?P<end>[A-Za-z_]\w*+)['"]?(?P<line>[^\n]*+).*?(?:\n\t*(?P=end)(?=\n|\Z)|\Z)
    | \\. | '[^']*+'? | "(?:\\.|[^"\\])*+"? | (?<!\S)\#[^\n]*
    """,
    re.VERBOSE | re.DOTALL,
)
_STASH = re.compile(
    r"""
    (?:^|[;&|(`\n])[ \t]*+(?:(?:[{!]|if|then|else|elif|do|while|env|time|command|\w++=[^\s;&|(`]*+)[ \t]++){0,9}
    (?:/usr/bin/)?git(?:\ +(?:-[Cc]\ +[^\s;&|(`]+|--no-pager)){0,9}\ +stash\b(?!\ +(?:list|show))
    """,
    re.VERBOSE,
)
_STASHED = re.compile("Saved working directory|Dropped refs/stash")  # in a repository of the command's own
_IN_GIT = re.compile(r"\.git/|^(?:fatal|error): (?:.*\block\b|unable to create temporary file)", re.IGNORECASE)
_ELSEWHERE = re.compile(r"""(?:^|[\s'"\u2018`])/(?!workspace\b)\w""")
_MAX_LINES, _LINE_CHARS = 50, 1_000

_GIT = (
    ".git is always read-only, so git cannot stash, switch, stage or commit, and has changed nothing. "
    'To run the code without your edits, give shell `on`: "base", or "base+tests" to keep your tests.'
)
_GIT_EDITS = "To undo edits: `git diff -- PATH | git apply -R`. propose_change makes the commit."
_CHECKOUT = (
    "The checkout is read-only {why}, which can show as ENOENT. "
    'To build, test or try an edit, give shell `on`: "copy", which is writable and has the dependencies.'
)
_SYSTEM = "Outside the checkout, only $SCRATCH and /tmp can be written."


def remarks(command: str, output: str, context: ToolContext, *, is_trial: bool = False) -> list[str]:
    if context.ticket.checkout is None or context.deps.config.worker.sandbox == "none":
        return []
    return explain(command, output, context.mandate.scope, writable=is_trial or context.environment.writable)


def explain(command: str, output: str, scope: Scope, *, writable: bool) -> list[str]:
    lines = []
    if _REFUSED.search(output) and LOG_FILE not in command:  # which tells of errors long past
        lines = [line[-_LINE_CHARS:] for line in output.split("\n") if _REFUSED.search(line)][:_MAX_LINES]
    others = [line for line in lines if not _IN_GIT.search(line)]
    found = []
    if len(others) < len(lines) or (_STASH.search(_TEXT.sub(_what_runs, command)) and not _STASHED.search(output)):
        found.append(f"{_GIT} {_GIT_EDITS}" if writable else _GIT)
    is_in_checkout = any("/workspace" in line or not _ELSEWHERE.search(line.partition(": ")[2]) for line in others)
    if not writable and (is_in_checkout or _DISGUISED.search(output)):
        why = "on this ticket" if scope is Scope.ANSWER else "until a person approves a plan"
        found.append(_CHECKOUT.format(why=why))
    elif others:
        found.append(_SYSTEM)
    return found


def _what_runs(text: re.Match[str]) -> str:
    return f";{text['single'] or text['double']};" if text["script"] else f"_{text['line'] or ''}"
