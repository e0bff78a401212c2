"""Fetches a checkout's submodules. Only the base branch's .gitmodules says where from, never a fork's or a worker's."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from adapters.git import Git, GitError, split_remote
from adapters.redaction import redact
from adapters.text import one_line
from router.failures import Failure, Refused
from router.git.mirror import Mirror, Mirrors
from router.github import reads
from router.github.api.client import GitHub
from router.github.reads import require_fits
from rules.validation import REPO_NAME
from tickets.db.ledger import Refusal
from tickets.delivery.outbox import is_local
from tickets.models.records import MAX_SUBMODULE_DEPTH, MAX_SUBMODULES, Checkout, Submodule
from tickets.models.settings import WorkspaceSettings

# Given a repository and whether it is private, raises Refusal unless it may be read.
Permit = Callable[[str, bool], Awaitable[None]]


@dataclass
class Submodules:
    """For one checkout of `repo`. A submodule that cannot be had stays empty, and stops nothing."""

    repo: str
    mirrors: Mirrors
    github: GitHub | None
    settings: WorkspaceSettings
    permit: Permit
    _found: list[Submodule] = field(default_factory=list)

    async def add_to(self, checkout: Checkout) -> Checkout:
        commits = {checkout.commit, checkout.instructions, *checkout.parents}
        await self._walk(self.repo, Git(Path(checkout.mirror)), checkout.instructions, commits, "", 1)
        return checkout.model_copy(update={"submodules": tuple(self._found)})

    async def _walk(self, repo: str, git: Git, base: str, commits: Collection[str], prefix: str, depth: int) -> None:
        """`base` is the commit that the base branch leads to. The others may be anybody's, so give only their pins."""
        if not (urls := await _listed(git, base)):
            return
        pins = {commit: await git.gitlinks(commit) for commit in commits}
        for path, url in sorted(urls.items()):
            pinned = sorted({each[path] for each in pins.values() if path in each})
            if not pinned or len(self._found) == MAX_SUBMODULES:
                continue
            try:
                name, is_private = (_folder(repo, path), False) if is_local(repo) else await self._permitted(repo, url)
                mirror = await mirror_of(self.mirrors, self.github, self.repo, name, is_private=is_private)
                if not (held := [pin for pin in pinned if await mirror.obtain(pin)]):
                    raise Refusal(f"{name} has no commit {pinned[0][:12]}.")
            except (Refusal, Failure, GitError) as error:
                self._found.append(Submodule(path=prefix + path, why_empty=one_line(redact(str(error)), 300)))
                continue
            self._found.append(
                Submodule(
                    path=prefix + path,
                    repo=name,
                    mirror=str(mirror.path),
                    commits=tuple(held),
                    tags=await mirror.tags_digest(),
                    is_private=is_private,
                )
            )
            if depth < MAX_SUBMODULE_DEPTH and (inner := pins[base].get(path)) in held:
                await self._walk(name, mirror.git, inner, held, f"{prefix}{path}/", depth + 1)

    async def _permitted(self, parent: str, url: str) -> tuple[str, bool]:
        assert self.github
        if (name := repo_named(url, parent, self.github.roots)) is None:
            raise Refusal("It is not a repository on the same GitHub.")
        if name == self.repo.lower():
            return name, False
        public = None  # one that is missing is treated as private, so that a refusal does not tell which it is
        with suppress(Refused):
            if (seen := await reads.repository(self.github.signed_for(self.repo), name)).is_public:
                public, name = seen, seen.full_name.lower()
        await self.permit(name, public is None)
        repository = public or await reads.repository(self.github, name)
        if repository.full_name.lower() != name:
            raise Refusal(f"{name} has been renamed or moved, so .gitmodules needs its new name.")
        require_fits(self.settings, repository)
        return name, public is None


async def mirror_of(mirrors: Mirrors, github: GitHub | None, own: str, repo: str, *, is_private: bool) -> Mirror:
    """A public one is read with the credential of the ticket's `own` repository, so no App need be installed on it."""
    if is_private or is_local(repo) or github is None:
        return await mirrors.of(repo)
    return await mirrors.of(repo, await github.signed_for(own).remote(repo))


def repo_named(url: str, parent: str, roots: Collection[str]) -> str | None:
    """The `owner/name` that a submodule's URL means, if that is below one of `roots`. The URL itself is never used."""
    if url.startswith(("./", "../")):
        path = posixpath.normpath(f"{parent}/{url}")
    else:
        try:
            scheme, host, whole = split_remote(url)
        except ValueError:
            return None
        sites = [(name, folder.strip("/")) for _, name, folder in map(split_remote, roots)]
        if "ssh" in scheme:  # the second is where GitHub takes ssh on port 443
            sites = [(each, "") for name, _ in sites if name for each in (name, f"ssh.{name}")]
        parts = whole.strip("/").split("/")
        if (host.lower(), "/".join(parts[:-2])) not in sites:
            return None
        path = "/".join(parts[-2:])
    name = path.lower().removesuffix(".git")
    return name if REPO_NAME.fullmatch(name) else None


async def _listed(git: Git, commit: str) -> dict[str, str]:
    """Each path's URL. Empty if there is no .gitmodules, or git cannot read it."""
    try:
        lines = await git("config", "--no-includes", "-z", "--list", f"--blob={commit}:.gitmodules")
    except GitError:
        return {}
    values = dict(re.findall(r"(?:^|\0)submodule\.([^\n\0]+)\n([^\0]*)", lines))
    names = [key.removesuffix(".path") for key in values if key.endswith(".path")]
    return {
        values[f"{name}.path"]: values.get(f"{name}.url", "")
        for name in names
        if values.get(f"{name}.update") != "none"  # which a developer's checkout leaves out too
    }


def _folder(checkout: str, path: str) -> str:
    folder = Path(checkout, path)
    if folder.resolve() != Path(checkout).resolve() / path or not (folder / ".git").exists():
        raise Refusal("It is not initialised in the person's own checkout; `git submodule update --init` does that.")
    return str(folder)
