"""Gives a worker's host the commits that it lacks."""

import os
from contextlib import suppress
from tempfile import TemporaryFile

from adapters.git import GitError
from router.dependencies import RouterDeps
from router.failures import Failure, TryLater
from router.git.commits import obtain_start
from router.git.mirror import Mirror
from router.github.submodules import mirror_of
from router.rpc import RpcResult
from rules.repositories import may_read
from tickets.db.ledger import Refusal
from tickets.models.settings import MB
from tickets.models.tables import Ticket
from tickets.queue.rpc_requests import FetchCommits, SendCommits, Supplied


async def fetch_commits(router: RouterDeps, ticket: Ticket, asked: FetchCommits) -> RpcResult:
    return RpcResult(await _obtain(await _mirror_for(router, ticket, asked.repo), asked))


async def send_commits(router: RouterDeps, ticket: Ticket, asked: SendCommits) -> RpcResult:
    mirror = await _mirror_for(router, ticket, asked.repo)
    supplied = await _obtain(mirror, asked)
    supplied = supplied.model_copy(update={"tags": await mirror.git.tags()})
    tips = [*(each.commit for each in asked.wanted if each.commit not in supplied.gone), *supplied.tags.values()]
    pack = TemporaryFile(dir=mirror.path)  # noqa: SIM115 - closed once it is in the ledger
    try:
        revisions = _lines([*tips, *(f"^{commit}" for commit in await _known(mirror, asked.held))])
        await mirror.git.pipe("pack-objects", "-q", "--revs", "--thin", "--stdout", source=revisions, sink=pack)
        if (size := os.fstat(pack.fileno()).st_size) > router.workspaces.repo_mb * MB:
            raise Refusal(
                f"The commits of {asked.repo} hold {size / MB:,.1f} MB, and the limit is "
                f"{router.workspaces.repo_mb:,} MB. The operator can raise `workspaces.repo_mb`."
            )
    except BaseException as error:
        pack.close()
        if isinstance(error, GitError):
            raise TryLater(str(error)) from error
        raise
    return RpcResult(supplied, file=pack)


async def _mirror_for(router: RouterDeps, ticket: Ticket, repo: str) -> Mirror:
    if repo == ticket.repo:
        return await router.mirrors.of(repo)
    submodules = ticket.checkout.submodules if ticket.checkout else ()
    if ticket.repo and any(each.commits and each.repo == repo and not each.is_private for each in submodules):
        return await mirror_of(router.mirrors, router.connection, ticket.repo, repo, is_private=False)
    rule = await router.rule_of(ticket)
    if rule is None or not may_read(rule, repo):
        raise Refusal(f"{repo} is neither the ticket's repository nor among its rule's read_repos.")
    return await router.mirrors.of(repo)


async def _obtain(mirror: Mirror, asked: FetchCommits) -> Supplied:
    gone = []
    for each in asked.wanted:
        parent, merges = each.merge_of or (each.commit, None)
        if not await obtain_start(mirror, each.commit, parent, merges):
            gone.append(each.commit)
    if asked.tags and asked.tags != await mirror.tags_digest():  # another router may have seen newer ones
        with suppress(Failure):
            await mirror.fetch("HEAD")
    boundary = mirror.path / "shallow"
    shallow = boundary.read_text().split() if boundary.exists() else []
    return Supplied(mirror=str(mirror.path), gone=tuple(gone), shallow=tuple(shallow))


async def _known(mirror: Mirror, commits: tuple[str, ...]) -> list[str]:
    """The host may have had some from another router."""
    found = await mirror.git("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=_lines(list(commits)))
    return [line.split()[0] for line in found.splitlines() if not line.endswith(" missing")]


def _lines(names: list[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()
