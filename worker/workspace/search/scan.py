"""The process that searches. A regular expression can run for ever and a thread cannot be stopped, but this can.

It reads one Query as JSON, and prints one Hits as JSON for each file.
"""

import json
import re
import resource
import signal
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from adapters.text import decoded
from worker import files

MAX_LINES = 100
"""Tools: the lines that one search of the code gives."""
MAX_LINES_IN_FILE = 20
_LINE_CHARS = 200
_WORD = re.compile(r"[\w+/-]{1,100}+(?=[^\w+/-])")
_MEMORY_BYTES = 1 << 30
_MAX_GLOBS = 50
_CHOICES = re.compile(r"{([^{},]*,[^{}]*)}")


@dataclass(frozen=True)
class Query:
    root: str
    paths: list[str] | None  # None for every file below the root
    pattern: str
    glob: str
    seconds: float


@dataclass(frozen=True)
class Hits:
    path: str
    lines: list[str] = field(default_factory=list)
    count: int = 0  # 0 if the file is too large to search


def main() -> None:
    query = Query(**json.load(sys.stdin))
    # Nothing handles the signal, so it ends this process even if the daemon has died.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, query.seconds)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    try:
        pattern = re.compile(query.pattern)
    except (re.error, RecursionError, OverflowError) as error:
        sys.exit(f"The pattern is not a Python regular expression: {error}. Put a backslash before ( [ * + or ?.")
    root, globs = Path(query.root), _globs(query.glob)
    paths = files.listing(root, "") if query.paths is None else query.paths
    if not (chosen := [path for path in paths if any(_fits(path, glob) for glob in globs)]):
        sys.exit("No file fits that path. Files that git ignores are not searched.")
    for hits in _search(root, chosen, pattern):
        print(json.dumps(asdict(hits)), flush=True)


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


def _search(root: Path, paths: Iterable[str], pattern: re.Pattern[str]) -> Iterator[Hits]:
    room = MAX_LINES
    for path in paths:
        if (text := _text(root, path)) is None:
            yield Hits(path)
            continue
        lines = text.removesuffix("\n").split("\n") if text else []
        if not any(map(pattern.search, lines)):  # most files, and quicker than the loop below
            continue
        found = [(number, match) for number, line in enumerate(lines, 1) if (match := pattern.search(line))]
        shown = found[: min(room, MAX_LINES_IN_FILE)]
        yield Hits(path, [f"{number}: {_around(match)}" for number, match in shown], len(found))
        if (room := room - len(shown)) == 0:
            return


def _text(root: Path, path: str) -> str | None:
    """None for a file that is too large, and empty for a binary one or a link."""
    try:
        status = (root / path).lstat()
        if status.st_size > files.MAX_FILE_BYTES:
            return None
        content = files.read(root, path) if stat.S_ISREG(status.st_mode) else b""
    except (files.FileRefused, OSError):
        return ""
    text = decoded(content)
    return "" if "\0" in text else text.replace("\r\n", "\n")


def _around(match: re.Match[str]) -> str:
    line = match.string
    start = max(0, min(match.start() - _LINE_CHARS // 4, len(line) - _LINE_CHARS))
    end = start + _LINE_CHARS
    # Half a secret would no longer be masked, so a word that the cut divides is left out.
    if start and (word := _WORD.match(line, start - 1, match.start())):
        start = word.end()
    if end < len(line) and (word := _WORD.match(line[match.end() : end + 1][::-1])):
        end -= word.end() - 1
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"


if __name__ == "__main__":
    main()
