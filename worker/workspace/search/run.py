"""Chooses the files, runs the searching process, and words what it found."""

import asyncio
import json
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from adapters.text import counted, one_line, printable
from tickets.db.ledger import Refusal
from worker.files import MAX_FILE_BYTES, WORKSPACE, FileRefused, listing, real_path
from worker.workspace.checkout import Workspace
from worker.workspace.search import scan
from worker.workspace.search.rows import rows
from worker.workspace.search.scan import Hits, Options, Query

SECONDS = 20.0
"""Tools: one search of the code."""


async def search(workspace: Workspace, pattern: str, path: str, options: Options | None = None) -> str:
    if "\0" in path:
        raise Refusal(f"{path!r} is not a valid path.")
    root, rest = workspace.locate(f"{path or '.'}/")
    glob = os.path.normpath(rest.removeprefix(f"{WORKSPACE}/").removeprefix(f"{root}/"))
    prefix, paths = prefix_of(workspace, root), await paths_in(workspace, root)
    if glob != "." and not any(f"{each}/".startswith(f"{glob}/") for each in paths):
        paths += await asyncio.to_thread(_ignored, root, glob)
    query = Query(str(root), paths, pattern, "" if glob == "." else glob, SECONDS, options or Options())
    found, is_late = await _scan(query)

    lines, deadline = [], time.monotonic() + SECONDS
    for hits in (each for each in found if each.count):
        if query.lists_files:
            lines.append(prefix + hits.path + (f": {hits.count:,}" if pattern else ""))
        elif time.monotonic() > deadline:  # masking takes time too
            is_late = True
        else:
            more, shown = hits.count - hits.shown, await asyncio.to_thread(rows, root, hits, workspace.masks)
            lines += [prefix + hits.path, *shown, *([f"[and {more:,} more in this file]"] if more else []), ""]
    if is_late:
        lines.append(f"[Stopped after {SECONDS:g} seconds, unfinished. Simplify the pattern, or narrow the path.]")
    elif sum(hits.shown for hits in found) == query.most:
        most = counted(query.most, "file" if query.lists_files else "line")
        lines.append(f"[Stopped at {most}. Narrow the pattern or the path.]")
    elif not lines:
        lines.append("Nothing matches.")
    if large := [hits.path for hits in found if not hits.count]:
        lines.append(f"[Over {MAX_FILE_BYTES:,} bytes, and not searched: {one_line(', '.join(large), 300)}]")
    return printable("\n".join(lines).rstrip("\n"))


def prefix_of(workspace: Workspace, root: Path) -> str:
    return {workspace.scratch: "$SCRATCH/", workspace.repos: "$REPOS/"}.get(root, "")


async def paths_in(workspace: Workspace, root: Path) -> list[str]:
    """The files that git does not ignore.

    Only names come from git. `git grep` would read through a folder that a running command swaps for a link.
    """
    if root != workspace.files or not workspace.git_dir.exists():
        return [each for each in await asyncio.to_thread(listing, root, "") if "/.git/" not in each]
    git = replace(workspace.git, time_limit=SECONDS)
    own = await git.paths("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return sorted({*own, *await workspace.submodules.tracked()})


def _ignored(root: Path, path: str) -> list[str]:
    """The file, or those in the folder, that a path names outright."""
    with suppress(FileRefused, OSError):
        real = real_path(root, path)
        if real == path:
            return [each for each in listing(root, path) if "/.git/" not in each] or [path] * (root / path).is_file()
    return []


async def _scan(query: Query) -> tuple[list[Hits], bool]:
    """Also returns whether time ran out."""
    pipe = asyncio.subprocess.PIPE
    env = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "HOME") if name in os.environ}
    command = (sys.executable, "-P", "-X", "utf8", "-W", "ignore", "-m", scan.__name__)
    process = await asyncio.create_subprocess_exec(*command, cwd="/", env=env, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        output, errors = await process.communicate(json.dumps(vars(query) | {"options": vars(query.options)}).encode())
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    is_late = process.returncode == -signal.SIGALRM
    if process.returncode and not is_late:
        raise Refusal(errors.decode(errors="replace").strip().rpartition("\n")[2] or "The search was killed.")
    return [Hits(**json.loads(line)) for line in output.split(b"\n")[:-1]], is_late
