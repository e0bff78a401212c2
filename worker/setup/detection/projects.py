"""Where a repository's projects are."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from adapters.text import one_line, printable
from worker.setup.detection.files import Files

MAX_PROJECTS = 8
"""Recipes: the projects of one language that are detected in a repository."""
_MAX_DEPTH = 3
"""Recipes: how many folders deep projects are looked for."""
_NO_PROJECT = re.compile(
    r"\..*|_.*|.*[{}].*|docs?|documentation|website|(.*[-_])?(examples?|samples?|demos?|fixtures?|templates?|tests?)"
    r"|testdata|testing|e2e|bench|benchmarks?|fuzz|playground|scripts|tools|node_modules|vendor|third[-_]?party",
    re.IGNORECASE,
)


def may_be_project(folder: str) -> bool:
    parts = folder.split("/") if folder else []
    return len(parts) <= _MAX_DEPTH and not any(map(_NO_PROJECT.fullmatch, parts))


def holding(files: Files, names: Collection[str]) -> list[str]:
    """The folders that hold a file with one of these names, the highest first. The top is ""."""
    found = {folder for folder, name in map(posixpath.split, files.paths) if name in names and may_be_project(folder)}
    return sorted(found, key=lambda folder: (folder.count("/"), folder))


def outermost(folders: Collection[str]) -> list[str]:
    """Those that lie in no other one."""
    inner = {folder for folder in folders for other in folders if folder != other and within(other, folder)}
    return [folder for folder in folders if folder not in inner]


def within_limit(files: Files, folders: Sequence[str]) -> Sequence[str]:
    """The rest are named, so that a pass is not taken to cover them."""
    if rest := printable(one_line(", ".join(folders[MAX_PROJECTS:]), 300)):
        files.problems[rest] = f"Only {MAX_PROJECTS} projects of a language are set up and checked, and not {rest}."
    return folders[:MAX_PROJECTS]


def within(folder: str, path: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def run_in(folder: str, command: str) -> str:
    return f"cd {shlex.quote(f'./{folder}' if folder.startswith('-') else folder)} && {command}" if folder else command


def relative(path: str, folder: str) -> str:
    """From a root, so that the working directory has no say."""
    return posixpath.relpath(f"/{path}", f"/{folder}")
