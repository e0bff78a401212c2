"""Runs git on the host with nothing switched on that could run someone else's code."""

import asyncio
import os
import re
import signal
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO
from urllib.parse import unquote, urlsplit

from adapters.redaction import redact
from adapters.text import one_line

TIME_LIMIT = 600
# For `fetch --prune`. Git would take a tag with one of the excluded names for a ref of ours.
ALL_TAGS = ("+refs/tags/*:refs/tags/*", "^refs/tags/refs/*", "^refs/tags/HEAD")

# With no global or system config, attributes in a work tree can name a filter or driver but never define one.
_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_ALLOW_PROTOCOL": "file:http:https",
    "GIT_AUTHOR_NAME": "Signalbox",
    "GIT_AUTHOR_EMAIL": "signalbox@localhost",
    "GIT_COMMITTER_NAME": "Signalbox",
    "GIT_COMMITTER_EMAIL": "signalbox@localhost",
    "LC_ALL": "C",
}
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.protectHFS=true",
    "diff.ignoreSubmodules=dirty",
    "submodule.recurse=false",
    "fetch.recurseSubmodules=false",
    "gc.autoDetach=false",
    "maintenance.autoDetach=false",
)
_INHERITED = ("PATH", "TMPDIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR")


class GitError(Exception):
    def __init__(self, command: str, stderr: str, stdout: str = "") -> None:
        self.output = redact(f"{stderr}\n{stdout}")
        super().__init__(f"git {command}: {one_line(self.output, 400)}")


@dataclass(frozen=True)
class Git:
    """A repository by its explicit paths, so that git never discovers one in a folder that others write."""

    git_dir: Path
    work_tree: Path | None = None
    time_limit: float = TIME_LIMIT
    hooks: Path | None = None  # Signalbox's own, and never a repository's

    async def raw(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, tolerating: int = 0
    ) -> bytes:
        """`tolerating` is an exit code that is an answer too, provided that there is output."""
        paths = [f"--git-dir={self.git_dir}", *([f"--work-tree={self.work_tree}"] if self.work_tree else [])]
        paths += ["-c", f"core.hooksPath={self.hooks}"] if self.hooks else []
        return await _run(paths, args, self.work_tree or self.git_dir, stdin, env or {}, self.time_limit, tolerating)

    async def __call__(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return (await self.raw(*args, stdin=stdin, env=env)).decode(errors="replace").strip()

    async def paths(self, *args: str) -> list[str]:
        """The output of a command that was given -z."""
        return [os.fsdecode(path) for path in (await self.raw(*args)).split(b"\0") if path]

    async def pipe(self, *args: str, source: bytes | IO[bytes], sink: IO[bytes] | None = None) -> None:
        """For input or output that is too large to hold in memory."""
        await _run([f"--git-dir={self.git_dir}"], args, self.git_dir, source, {}, self.time_limit, sink=sink)

    async def unbundle(self, bundle: bytes) -> None:
        with NamedTemporaryFile() as file:  # git before 2.41 cannot read one from standard input
            file.write(bundle)
            file.flush()
            await self.raw("bundle", "unbundle", file.name)

    async def resolve(self, *names: str) -> dict[str, str]:
        """The object of each name that this repository has, all from one process."""
        lines = await self("cat-file", "--batch-check=%(objectname)", stdin="\n".join(names).encode())
        return {name: line for name, line in zip(names, lines.splitlines(), strict=True) if " " not in line}

    async def blob_sizes(self, names: Collection[str]) -> dict[str, int]:
        """By id. Left out are a deleted file's, which is all zeros, and a submodule's."""
        lines = await self("cat-file", "--batch-check", stdin="\n".join(names).encode()) if names else ""
        return {fields[0]: int(fields[2]) for fields in map(str.split, lines.splitlines()) if fields[1] == "blob"}

    async def blobs(self, names: Collection[str]) -> dict[str, bytes]:
        """The content of each, all from one process. They must exist."""
        output = await self.raw("cat-file", "--batch=%(objectsize)", stdin="\n".join(names).encode()) if names else b""
        stream, contents = BytesIO(output), {}
        for name in names:
            contents[name] = stream.read(int(stream.readline()))
            stream.readline()
        return contents

    async def refresh_index(self) -> None:
        """After this, a file whose date alone has changed does not count as modified."""
        await self.succeeds("update-index", "-q", "--ignore-submodules", "--refresh")

    async def tags(self) -> dict[str, str]:
        """The object of each tag, by its ref. A name that is not UTF-8 is left out."""
        lines = await self("for-each-ref", "--format=%(refname) %(objectname)", "refs/tags")
        return dict(line.split(" ") for line in lines.split("\n") if line and "\ufffd" not in line)

    async def gitlinks(self, commit: str, *paths: str) -> dict[str, str]:
        """The commit that each submodule is pinned to, by its path."""
        lines = (line.partition("\t") for line in await self.paths("ls-tree", "-r", "-d", "-z", commit, "--", *paths))
        return {path: fields.rpartition(" ")[2] for fields, _, path in lines if fields.startswith("160000")}

    async def branch_point(self, tip: str, head: str) -> str | None:
        """The newest commit that the branch at `tip` once stood at, and that `head` contains."""
        lacking = (await self("rev-list", "--first-parent", tip, f"^{head}")).split()
        name = f"{lacking[-1]}^" if lacking else tip
        return (await self.resolve(name)).get(name)

    async def time(self) -> int:
        """In Unix seconds, as git and its hooks see it."""
        return int((await self("var", "GIT_COMMITTER_IDENT")).split()[-2])

    async def succeeds(self, *args: str) -> bool:
        try:
            await self.raw(*args)
        except GitError:
            return False
        return True


async def git_in(folder: Path, *args: str) -> str:
    """For commands that create a repository, or look for one in the operator's own folder."""
    return (await _run([], args, folder, b"", {}, TIME_LIMIT)).decode(errors="replace").strip()


def split_remote(url: str) -> tuple[str, str, str]:
    """The scheme, host and path of anything that git takes for a remote. Raises ValueError."""
    if "://" in url:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname or "", unquote(parts.path)
    if scp_like := re.fullmatch(r"(?=[^/:]*:)(?:[^/:]*@)?([^/:]+):(.*)", url, re.DOTALL):
        return "ssh", scp_like[1], scp_like[2]
    return "file", "", url


async def _run(
    paths: list[str],
    args: tuple[str, ...],
    cwd: Path,
    stdin: bytes | IO[bytes],
    env: Mapping[str, str],
    seconds: float,
    tolerating: int = 0,
    sink: IO[bytes] | None = None,
) -> bytes:
    inherited = {
        name: value for name, value in os.environ.items() if name in _INHERITED or name.lower().endswith("_proxy")
    }
    process = await asyncio.create_subprocess_exec(
        "git",
        *(part for setting in _SETTINGS for part in ("-c", setting)),
        *paths,
        *args,
        cwd=cwd,
        env={**inherited, **_ENVIRONMENT, **env},
        stdin=asyncio.subprocess.PIPE if isinstance(stdin, bytes) else stdin,
        stdout=sink or asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(seconds):
            stdout, stderr = await process.communicate(stdin if isinstance(stdin, bytes) else None)
    except TimeoutError:
        raise GitError(args[0], f"did not finish in {seconds:g} seconds") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)  # not SIGKILL, so that git removes its lock files
            await process.wait()
    stdout = stdout or b""
    if process.returncode and not (process.returncode == tolerating and stdout):
        raise GitError(args[0], stderr.decode(errors="replace"), stdout[:2000].decode(errors="replace"))
    return stdout
