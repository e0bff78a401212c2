"""Which of a repository's files instruct a worker."""

import posixpath
import re

NAMES = ("AGENTS.md", "CLAUDE.md")  # in any folder
AT_TOP = (*NAMES, ".claude/CLAUDE.md", ".github/copilot-instructions.md")
TEMPLATE = re.compile(r"(\.github/|docs/|)pull_request_template(/[^/]+)?(?:\.md|\.txt|(?<=template))", re.IGNORECASE)
IMPORT = re.compile(r"(?<!\S)@([\w./-]*\w)")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)


def is_guide(path: str) -> bool:
    return path in AT_TOP or posixpath.basename(path) in NAMES or bool(TEMPLATE.fullmatch(path))


def imported_by(path: str, text: str) -> list[str]:
    """The paths that a guide names with `@`, outside code."""
    return [beside(path, name) for name in IMPORT.findall(_CODE.sub("", text))]


def beside(path: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
