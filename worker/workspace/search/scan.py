"""The process that searches. A regular expression can run for ever and a thread cannot be stopped, but this can.

It reads one Query as JSON, and prints one Hits as JSON for each file.
"""

import json
import re
import resource
import signal
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from itertools import islice
from os.path import lexists
from pathlib import Path

from adapters.text import decoded
from worker import files

MAX_LINES = 100
"""Tools: the lines that one search of the code gives."""
MAX_FILES = 300
"""Tools: the files that one search lists by name."""
MAX_LINES_IN_FILE = 20
_MEMORY_BYTES = 1 << 30
_MAX_GLOBS = 50
_CHOICES = re.compile(r"{([^{},]*,[^{}]*)}")


@dataclass(frozen=True)
class Options:
    include: list[str] = field(default_factory=list)  # globs, from the root or from the query's own
    exclude: list[str] = field(default_factory=list)
    endings: list[str] = field(default_factory=list)
    ignores_case: bool = False
    is_literal: bool = False
    spans_lines: bool = False
    before: int = 0
    after: int = 0
    only_files: bool = False
    limit: int = 0
    offset: int = 0  # how many to pass over of what `limit` counts


@dataclass(frozen=True)
class Query:
    root: str
    paths: list[str]
    pattern: str  # empty for the names of the files
    glob: str
    seconds: float
    options: Options

    @property
    def lists_files(self) -> bool:
        return self.options.only_files or not self.pattern

    @property
    def most(self) -> int:
        """Of the files if it lists them, or else of the lines that match."""
        most = MAX_FILES if self.lists_files else MAX_LINES
        return min(self.options.limit or most, most)


@dataclass(frozen=True)
class Hits:
    path: str
    places: list[tuple[int, int | None]] = field(default_factory=list)  # lines to show, from 0, and where each matches
    count: int = 0  # of the lines that match; 0 if the file is too large to search
    shown: int = 0  # of those


def main() -> None:
    given = json.load(sys.stdin)
    query = Query(**given | {"options": (options := Options(**given["options"]))})
    # Nothing handles the signal, so it ends this process even if the daemon has died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, query.seconds)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    try:
        flags = re.IGNORECASE * options.ignores_case | (re.DOTALL | re.MULTILINE) * options.spans_lines
        pattern = re.compile(re.escape(query.pattern) if options.is_literal else query.pattern, flags)
    except (re.error, RecursionError, OverflowError) as error:
        sys.exit(f"The pattern is not a Python regular expression: {error}. Put a backslash before ( [ * + or ?.")
    # A name is more often remembered in the wrong case than meant in only that one.
    if not (chosen := _chosen(query, str) or _chosen(query, str.lower)):
        sys.exit("No file fits that path. Files that git ignores are left out, unless the path names their folder.")
    found = _search(query, chosen, pattern) if query.pattern else _existing(query, chosen)
    for hits in found:
        print(json.dumps(asdict(hits)), flush=True)


def _chosen(query: Query, fold: Callable[[str], str]) -> list[str]:
    def forms(globs: Iterable[str]) -> set[str]:
        bare = (each.removeprefix("./").removeprefix(f"{files.WORKSPACE}/").rstrip("/") for each in globs)
        return {form for each in bare for whole in (each, f"{query.glob}/{each}") for form in _globs(fold(whole))}

    within, endings = _globs(fold(query.glob)), tuple(query.options.endings) or ""
    include, exclude = forms(query.options.include), forms(query.options.exclude)

    def is_chosen(path: str) -> bool:
        fits = partial(_fits, path)
        is_included = not include or any(map(fits, include))
        return path.endswith(endings) and any(map(fits, within)) and is_included and not any(map(fits, exclude))

    return [path for path in query.paths if is_chosen(fold(path))]


def _globs(glob: str) -> set[str]:
    """With {a,b} spelt out, and with **/ also standing for no folder at all."""
    globs = [glob]
    for each in globs:
        if len(globs) < _MAX_GLOBS and (found := _CHOICES.search(each)):
            globs.extend(each[: found.start()] + choice + each[found.end() :] for choice in found[1].split(","))
    return {form for each in globs for form in (each, each.replace("**/", ""))}


def _fits(path: str, glob: str) -> bool:
    if not glob or f"{path}/".startswith(f"{glob}/"):  # as it is written, for names such as [id].tsx
        return True
    return any(fnmatchcase(path, form) for form in (glob, f"{glob}/*", *([] if "/" in glob else [f"*/{glob}"])))


def _existing(query: Query, paths: Iterable[str]) -> Iterator[Hits]:
    """Git still lists a file that has been deleted."""
    found = (Hits(path, [], 1, 1) for path in paths if lexists(Path(query.root, path)))
    return islice(found, query.options.offset, query.options.offset + query.most)


def _search(query: Query, paths: Sequence[str], pattern: re.Pattern[str]) -> Iterator[Hits]:
    room, options, to_skip = query.most, query.options, query.options.offset
    for path in paths:
        if (text := searched_text(Path(query.root), path)) is None:
            yield Hits(path)
            continue
        lines = text.removesuffix("\n").split("\n") if text else []
        if not (found := _across(lines, pattern) if options.spans_lines else _within(lines, pattern)):
            continue
        skipped = min(to_skip, 1 if query.lists_files else len(found))
        to_skip -= skipped
        if skipped == (1 if query.lists_files else len(found)):
            continue
        if query.lists_files:
            hits = Hits(path, [], len(found), 1)
        else:
            shown = list(found)[skipped:][: min(room, MAX_LINES_IN_FILE) if paths[1:] else room]
            near = {each for at in shown for each in range(max(at - options.before, 0), at + options.after + 1)}
            hits = Hits(path, [(at, found.get(at)) for at in sorted(near)], len(found) - skipped, len(shown))
        yield hits
        if (room := room - hits.shown) == 0:
            return


def _within(lines: Sequence[str], pattern: re.Pattern[str]) -> dict[int, int]:
    """For each line that matches, where it does."""
    if not any(map(pattern.search, lines)):  # most files, and quicker than the loop below
        return {}
    return {at: match.start() for at, line in enumerate(lines) if (match := pattern.search(line))}


def _across(lines: Sequence[str], pattern: re.Pattern[str]) -> dict[int, int]:
    found, text, at, done = {}, "\n".join(lines), 0, 0
    for match in pattern.finditer(text) if lines else ():
        at, done = at + text.count("\n", done, match.start()), match.start()
        found.update(dict.fromkeys(range(at, at + match[0].rstrip("\n").count("\n") + 1), 0))
    return found


def searched_text(root: Path, path: str) -> str | None:
    """None for a file that is too large, and empty for a binary one or a link."""
    try:
        status = (root / path).lstat()
        if status.st_size > files.MAX_FILE_BYTES:
            return None
        content = files.read(root, path) if stat.S_ISREG(status.st_mode) else b""
    except (files.FileRefused, OSError):
        return ""
    text = decoded(content)
    return "" if "\0" in text else text.replace("\r\n" if "\n" in text else "\r", "\n")


if __name__ == "__main__":
    main()
