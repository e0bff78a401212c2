"""The router's own copy of a repository. It holds only what the remote has; proposals are built beside it.

Each router has its own, perhaps empty, so a commit that the ledger names must be `obtain`ed before it is used.
"""

import asyncio
import hashlib
import os
import re
import secrets
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from adapters.disk import DiskSpace
from adapters.git import ALL_TAGS, Git, GitError, git_in
from router.failures import Failure, Refused, Stale, TryLater, Unauthorized, Uncertain
from tickets.delivery.outbox import is_local
from tickets.models.records import Checkout

_HOOKS = Path(__file__).with_name("hooks")
_TOO_LATE = "the push did not start before its deadline"
_NO_ACCESS = re.compile(r"Authentication failed|could not read Username|returned error: 40[13]")
_NO_REPOSITORY = re.compile(r"[Rr]epository.* not found|does not appear to be a git repository|dubious ownership")
_NO_SUCH_REF = re.compile(r"couldn't find remote ref|not our ref")
_REDIRECTED = re.compile(r"returned error: 30\d")
# Git sees the first before it sends anything. The others are the server's, when someone gets in during the push.
_REF_MOVED = re.compile(
    r"\[rejected\] \(stale info\)"
    r"|cannot lock ref '[^']+': (is at \w+ but expected|reference already exists|unable to resolve reference)"
    r"|\[remote rejected\] \((incorrect old value provided|reference already exists|reference does not exist)\)"
)


@dataclass(frozen=True)
class Remote:
    url: str
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # carries the credential
    forget_credential: Callable[[], None] = lambda: None
    earlier_holders: int = 0  # other repositories that have had its name, whose commits it must not inherit


def name_of(repo: str, earlier_holders: int = 0) -> str:
    identity = repo if is_local(repo) else repo.lower() + "+" * earlier_holders
    return f"{Path(identity).name}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}.git"


class Mirrors:
    def __init__(self, folder: Path, remote_of: Callable[[str], Awaitable[Remote]]) -> None:
        self._folder = folder
        self._remote_of = remote_of
        self._fetching: dict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def of(self, repo: str, remote: Remote | None = None) -> "Mirror":
        """Has a fresh credential, so get it anew for each use."""
        remote = remote or (Remote(repo) if is_local(repo) else await self._remote_of(repo))
        path = self._folder / name_of(repo, remote.earlier_holders)
        if not path.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=self._folder) as staging:
                await git_in(Path(staging), "init", "--quiet", "--bare", "--template=", "new")
                try:
                    Path(staging, "new").rename(path)
                except OSError:
                    if not path.exists():  # otherwise another process was first
                        raise
        os.utime(path)  # one that goes unused expires
        return Mirror(path, remote, self._fetching[path])


class Mirror:
    def __init__(self, path: Path, remote: Remote, fetching: asyncio.Lock) -> None:
        self.path = path
        self.git = Git(path)
        self._remote = remote
        self._fetching = fetching

    async def fetch(self, ref: str) -> str | None:
        """The commit that `ref` names on the remote now, or None if there is no such ref. Its tags come along."""
        async with self._fetching:  # or ten first tickets would each download everything
            try:
                return await self._take(self._remote.url, ref, self._remote.env, tags=True)
            except GitError as error:
                if _NO_SUCH_REF.search(error.output):
                    return None
                raise self._failure(error, TryLater) from error

    async def obtain(self, *commits: str) -> bool:
        """Fetches those that it lacks, whether or not a branch still leads to them. False if the remote lacks one."""
        for commit in commits:
            if not await self.has(commit) and await self.fetch(commit) is None:
                return False
        return True

    async def has(self, commit: str) -> bool:
        """With its files and history: a fetch that is under way, or was killed, can leave the commit alone."""
        return await self.git.succeeds("rev-list", "--quiet", "--objects", commit, "--not", "--all")

    async def could_fetch_again(self, commits: Collection[str]) -> bool:
        """Whether some ref on the remote leads to each of those that it holds."""
        try:
            await self.fetch("HEAD")
            listed = await self.git("ls-remote", self._remote.url, env=self._remote.env)
            # Tips that it lacks are passed over, which errs towards keeping it.
            lines = [*commits, *(f"^{line.split()[0]}" for line in listed.splitlines())]
            asked = ("rev-list", "--max-count=1", "--ignore-missing", "--stdin")
            return not await self.git(*asked, stdin="".join(f"{line}\n" for line in lines).encode())
        except (Failure, GitError):
            return False

    async def checkout(self, commit: str, branch: str) -> Checkout:
        """For the commit that was just fetched from that branch."""
        path, tags = str(self.path), await self.tags_digest()
        return Checkout(mirror=path, commit=commit, parent=commit, base_branch=branch, instructions=commit, tags=tags)

    async def tags_digest(self) -> str:
        tags = await self.git.tags()
        return hashlib.sha256(repr(tags).encode()).hexdigest()[:16] if tags else ""

    async def contains(self, head: str, commit: str) -> bool:
        return await self.git.succeeds("merge-base", "--is-ancestor", commit, head)

    @asynccontextmanager
    async def quarantine(self, bundle: bytes) -> AsyncIterator[Git]:
        """A throwaway repository with the bundle unpacked, so that no other ticket's clone ever holds it."""
        with TemporaryDirectory(prefix="signalbox-") as folder:
            path = Path(folder)
            await git_in(path, "init", "--quiet", "--bare", "--template=")
            (path / "objects" / "info" / "alternates").write_text(f"{self.path / 'objects'}\n")
            if (self.path / "shallow").exists():
                shutil.copy(self.path / "shallow", path)
            git = Git(path)
            if bundle:  # a merge can need no edit
                await git.unbundle(bundle)
            yield git

    async def push(
        self, source: Git, commit: str, ref: str, *, expected: str | None, not_after: int | None = None
    ) -> None:
        """Moves `ref` only from `expected`, or creates it. It never overwrites what somebody else pushed.

        Nothing is sent if git is still connecting at `not_after`, by `Git.time`.
        """
        source = replace(source, hooks=_HOOKS) if not_after else source
        env = {**self._remote.env, "PUSH_NOT_AFTER": str(not_after)}
        guard = f"--force-with-lease={ref}:{expected or ''}"
        try:
            await source("push", "--porcelain", guard, self._remote.url, f"{commit}:{ref}", env=env)
            await self._take(str(source.git_dir), commit, {})
        except GitError as error:
            if _TOO_LATE in error.output.splitlines():
                raise TryLater(_TOO_LATE) from error
            if _REF_MOVED.search(error.output):
                raise Stale(f"`{ref.split('/', 2)[2]}` was changed by someone else") from error
            if "[remote rejected]" in error.output:
                raise Refused(str(error)) from error
            raise self._failure(error, Uncertain) from error

    async def _take(self, url: str, ref: str, env: Mapping[str, str], *, tags: bool = False) -> str:
        # A name of its own for each fetch, so that processes which share the mirror need no lock.
        incoming = f"refs/incoming/{secrets.token_hex(8)}"
        refspecs = (f"+{ref}:{incoming}", *(ALL_TAGS if tags else ()))
        try:
            await self.git("fetch", "--quiet", "--no-tags", "--prune", "--update-shallow", url, *refspecs, env=env)
        except GitError:
            if DiskSpace.of(self.path).is_full:  # git leaves what it had received, which would keep the disk full
                for part in self.path.glob("objects/pack/tmp_*"):
                    part.unlink(missing_ok=True)
            if not await self.git.resolve(incoming):  # otherwise only a tag failed: another process had it locked
                raise
        if any((self.path / "refs" / "tags").glob("*")):
            await self.git.succeeds("pack-refs")  # or every later command would open a file for each tag
        commit = await self.git("rev-parse", f"{incoming}^{{commit}}")
        moves = f"update refs/known/{commit} {commit}\ndelete {incoming}\n"
        await self.git("update-ref", "--stdin", stdin=moves.encode())
        return commit

    def _failure(self, error: GitError, otherwise: type[Failure]) -> Failure:
        if _NO_ACCESS.search(error.output):
            self._remote.forget_credential()
            return Unauthorized(f"git was refused; check the credential and its Contents permission ({error})")
        if _REDIRECTED.search(error.output):
            return Refused(f"git was redirected; check git_url, and whether the repository has moved ({error})")
        return Refused(str(error)) if _NO_REPOSITORY.search(error.output) else otherwise(str(error))
