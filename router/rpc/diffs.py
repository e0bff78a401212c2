"""A pull request's diff at one head: all of it, or what is new since the last review."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from adapters.git import GitError
from adapters.text import counted
from router.dependencies import RouterDeps
from router.git.mirror import Mirror
from router.github.events import thread_of
from router.github.passages import written
from router.passages import Passage
from router.rpc import RpcResult, patches
from router.rpc.authors import present
from router.rpc.issues import repo_of, topic
from router.rpc.patches import ChangedFile
from tickets.db.ledger import Refusal
from tickets.models.tables import Ticket
from tickets.pulls import reviews
from tickets.queue.rpc_requests import Comparison, FindHunks, Hunks, ReadDiff

MAX_FILES, MAX_LINES = 300, 20_000  # as on GitHub's own page
_MAX_LISTED = 3_000


def by_its_author(pull: dict[str, Any]) -> Passage:
    """Only writers can push to a branch here, but a fork's is open to whomever its owner likes."""
    is_fork = (pull["head"].get("repo") or {}).get("id") != pull["base"]["repo"]["id"]
    source = written(pull, "")
    return replace(source, is_anybodys=is_fork or source.is_anybodys)


async def read_diff(router: RouterDeps, ticket: Ticket, question: ReadDiff) -> RpcResult:
    repo, number = repo_of(ticket), question.number
    pull = await topic(router, repo, "pulls", number)
    mirror = await router.mirrors.of(repo)
    now = await _present(mirror, question.compared) if question.compared else await _newest(mirror, pull)
    files = await patches.changed_files(mirror.git, now.base, now.head)
    notes = [f"#{number} at {now.head[:12]}: {counted(len(files), 'file')}. Lines start with their number."]
    if pull["head"]["sha"] != now.head and question.compared:
        notes.append("It has had a push since you began; this is still the head that you began with.")
    if ticket.checkout and ticket.checkout.commit != now.head:
        notes.append(f"Your checkout is at {ticket.checkout.commit[:12]}, not at this head.")
    since = now.base
    if folder := question.path.strip().removeprefix("./").strip("/"):
        files = [file for file in files if folder in (".", file.path) or file.path.startswith(f"{folder}/")]
    elif reviewed := await router.ledger.read(reviews.last_reviewed, thread_of(repo, number)):
        since, files, note = await _since_review(mirror, now, reviewed, files)
        notes += [note, "Do not repeat what look(reviews) shows."]
    source = by_its_author(pull)
    passages = [replace(source, text=_listing(files), about={"what": "changed files"})] if files else []
    if _is_too_large(files):
        notes.append("It is too large to show whole. Give a file or a folder as `query`.")
    else:
        for path, patch in (await patches.patches(mirror.git, since, now.head, files)).items():
            lines = "\n".join(patches.numbered(patch, with_old=since == now.base))
            passages.append(replace(source, text=lines, about={"file": path}))
    return await present(router, ticket, question, passages, *notes, None if files else "None to show.", compared=now)


async def find_hunks(router: RouterDeps, ticket: Ticket, question: FindHunks) -> RpcResult:
    mirror = await router.mirrors.of(repo_of(ticket))
    now = await _present(mirror, question.compared)
    files = [
        each for each in await patches.changed_files(mirror.git, now.base, now.head) if each.path in question.paths
    ]
    found = await patches.patches(mirror.git, now.base, now.head, files)
    old, new = ({path: patches.stretches(patch, old=side) for path, patch in found.items()} for side in (True, False))
    return RpcResult(Hunks(old=old, new=new))


async def _newest(mirror: Mirror, pull: dict[str, Any]) -> Comparison:
    head = await mirror.fetch(f"refs/pull/{pull['number']}/head")
    if head != pull["head"]["sha"] and await mirror.obtain(pull["head"]["sha"]):
        head = pull["head"]["sha"]  # that ref lags behind a push
    # A merged head is part of its base branch, so the branch as it is now would leave no difference.
    base = pull["base"].get("sha") if pull["state"] != "open" else None
    if not (base and await mirror.obtain(base)):
        base = await mirror.fetch(f"refs/heads/{pull['base']['ref']}")
    fork_point = await _fork_point(mirror, base, head) if base and head else None
    if not (head and fork_point):
        raise Refusal(f"The commits of #{pull['number']} cannot be fetched, or share none with its base branch.")
    return Comparison(base=fork_point, head=head)


async def _present(mirror: Mirror, commits: Comparison) -> Comparison:
    """Another router, with a mirror of its own, may have answered the first question."""
    if not await mirror.obtain(commits.head, commits.base):
        raise Refusal(f"{commits.head[:12]} can no longer be fetched.")
    return commits


async def _fork_point(mirror: Mirror, base: str, head: str) -> str | None:
    try:
        return await mirror.git("merge-base", base, head)
    except GitError:
        return None


async def _since_review(
    mirror: Mirror, now: Comparison, reviewed: str, files: list[ChangedFile]
) -> tuple[str, list[ChangedFile], str]:
    """The commit to compare with, the files to show, and what to tell the worker."""
    if reviewed == now.head:
        return now.base, files, "This very head was reviewed before."
    old_base = await _fork_point(mirror, now.base, reviewed) if await mirror.obtain(reviewed) else None
    old_files = await patches.changed_files(mirror.git, old_base, reviewed) if old_base else []
    if old_base is None or _is_too_large(files) or _is_too_large(old_files):
        return now.base, files, f"{reviewed[:12]} was reviewed before, but cannot be compared, so this is all of it."
    touched = await patches.changed_files(mirror.git, reviewed, now.head)
    note = f'Shown is only what differs from {reviewed[:12]}, which was reviewed. The query "." shows all.'
    if old_base == now.base:
        return reviewed, touched, note
    before = await patches.patches(mirror.git, old_base, reviewed, old_files)
    after = await patches.patches(mirror.git, now.base, now.head, files)
    binaries = {file.path for file in (*files, *old_files) if file.is_binary}
    redone = [
        file
        for file in touched
        if file.path in binaries or patches.edits(before.get(file.path, ())) != patches.edits(after.get(file.path, ()))
    ]
    return reviewed, redone, f"{note} Its base has moved too, and these files may show some of that."


def _is_too_large(files: Sequence[ChangedFile]) -> bool:
    return len(files) > MAX_FILES or (len(files) > 1 and sum(each.added + each.removed for each in files) > MAX_LINES)


def _listing(files: Sequence[ChangedFile]) -> str:
    more = [f"and {len(files) - _MAX_LISTED:,} more"] if files[_MAX_LISTED:] else []
    return "\n".join([*(file.line for file in files[:_MAX_LISTED]), *more])
