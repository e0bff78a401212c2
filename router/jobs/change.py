"""Turns a proposed tree into the commit and the diff that the change gate covers. The worker's word is not used."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy.orm import Session, undefer

from adapters.git import Git
from adapters.redaction import redact
from adapters.text import one_line, printable
from router.dependencies import RouterDeps
from router.git.commits import build_commit, obtain_checkout, trial_merge
from router.git.guides import files_behind_guides
from router.git.mirror import Mirror
from router.github import branches, reads
from router.github.events import parse_thread
from router.jobs import JobResult, added_secrets
from router.jobs.checkout import pull_ending
from router.jobs.diffs import COMPARE, diff_of
from rules.protected import protected_paths
from rules.scope import GateName
from rules.sources import GITHUB, SOURCES, TERMINAL
from tickets.approval import gates
from tickets.core import audit, mandates
from tickets.delivery import outbox
from tickets.models.records import ChangeContent, Checkout, EvidenceStatus
from tickets.models.states import JobKind
from tickets.models.tables import Change, Ticket
from tickets.pulls import updates
from tickets.queue import jobs
from tickets.runs import inbox, mounts
from tickets.runs.quoting import quoted

_RETURNED = "change.returned"
_LOCAL_AUTHOR = ("Signalbox", "signalbox@localhost")
_ENDS = "^(<<<<<<<|>>>>>>>) "
_END = re.compile(_ENDS.encode(), re.MULTILINE)
# A row of equals signs can underline a heading too, so it counts only in a file that is known to be in conflict.
_ANY = re.compile(_ENDS.encode() + rb"|^=======\r?$", re.MULTILINE)


@dataclass(frozen=True)
class _Prepared:
    content: ChangeContent
    stat: str
    diff: str
    protected: list[str]
    repo_is_public: bool


async def prepare_change(router: RouterDeps, ticket: Ticket, change_id: int) -> JobResult:
    assert ticket.repo and ticket.checkout
    change = await router.ledger.read(Session.get_one, Change, change_id, options=[undefer(Change.bundle)])
    if await pull_ending(router, ticket):
        return partial(_bounce, why="its pull request has ended")
    if change.evidence and change.evidence.tree != change.tree:
        return partial(_bounce, why="its checks ran on other files")
    checkout, mirror = ticket.checkout, await router.mirrors.of(ticket.repo)
    if checkout.theirs and (why := await branches.why_lost(router.github, ticket.repo, checkout.theirs)):
        return partial(_leave_their_branch, why=why)
    existing = checkout.theirs.branch if checkout.theirs else ticket.branch if ticket.head else None
    conflicts = await _conflicts_if_current(mirror, checkout, existing, change.base)
    if conflicts is None:
        return partial(_bounce, why="the branch has new commits")
    parent, merges, start = checkout.parent, checkout.merges, checkout.start
    title, body = redact(change.title), redact(change.body)
    message = f"{title}\n\n{body}".strip() + "\n"
    name, email = await _author(router, ticket.repo)
    timestamp = int(change.created_at.timestamp())
    async with mirror.quarantine(change.bundle) as git:
        commit = await build_commit(
            git,
            tree=change.tree,
            parent=parent,
            merges=merges,
            message=message,
            name=name,
            email=email,
            timestamp=timestamp,
        )
        if marked := await conflict_markers_in(git, start, commit, checkout.parents, conflicts):
            return partial(_refuse_markers, path=marked)
        added = await added_secrets.added_by(git, start, commit)
        diff = await diff_of(git, start, commit)
        protected = await protected_in(git, checkout, commit, conflicts)
    rule = await router.rule_of(ticket)
    opens_pull = ticket.pull is None and checkout.theirs is None
    content = ChangeContent(
        change_id=change.id,
        repo=ticket.repo,
        branch=existing or ticket.branch or f"signalbox/{ticket.name.lower()}-{secrets.token_hex(2)}",
        base_branch=ticket.checkout.base_branch,
        parent=parent,
        tree=change.tree,
        message=message,
        title=title,
        body=body if merges or checkout.theirs else f"{body}\n\n{_provenance(ticket)}".strip(),
        author_name=name,
        author_email=email,
        timestamp=timestamp,
        commit=commit,
        is_first=existing is None,
        is_draft=opens_pull and rule is not None and rule.draft,
        theirs=checkout.theirs,
        detour=checkout.detour if opens_pull else None,
        merges=merges,
        conflicts=tuple(map(printable, conflicts)),
        evidence=change.evidence,
        secrets=added,
        left_out=diff.left_out,
        left_out_names=diff.left_out_names,
    )
    # Asked now, and not taken from an earlier event, because a repository can be made public.
    is_public = not outbox.is_local(ticket.repo) and (await reads.repository(router.github, ticket.repo)).is_public
    prepared = _Prepared(content, diff.stat, diff.text, protected, is_public)
    return partial(_request_gate, prepared=prepared, before=ticket, router=router)


def _request_gate(db: Session, ticket: Ticket, *, prepared: _Prepared, before: Ticket, router: RouterDeps) -> None:
    if (ticket.branch, ticket.head, ticket.checkout) != (before.branch, before.head, before.checkout):
        _bounce(db, ticket, why="the branch has changed")
        return
    if prepared.content.secrets and not _was_returned(db, ticket):
        _return_secrets(db, ticket, prepared.content.secrets)
        return
    change = db.get_one(Change, prepared.content.change_id)
    change.stat, change.diff = prepared.stat, prepared.diff
    ticket.branch, ticket.repo_is_public = prepared.content.branch, prepared.repo_is_public
    if mounts.is_exposed(db, ticket):
        _bounce(db, ticket, why="the repository has been made public")
        return
    if theirs := prepared.content.theirs:
        ticket.pull, ticket.head = theirs.number, prepared.content.parent  # from here on, its news concerns the ticket
    insist, evidence = None, prepared.content.evidence
    if GateName.CHANGE not in mandates.governing(db, ticket.id).gates:
        if prepared.content.secrets:
            insist = "the change may add a secret"
        elif ticket.could_leak:
            insist = "the ticket has read a private conversation, repository or result, and the repository is public"
        elif evidence and evidence.status is EvidenceStatus.FAILED:
            insist = "the change fails its checks"
        elif evidence and evidence.has_fewer_tests:
            is_hung = evidence.status is EvidenceStatus.TIMED_OUT
            insist = "its checks do not finish" if is_hung else "fewer tests run with the change than without it"
        elif prepared.protected:
            insist = f"the change touches a protected path (`{prepared.protected[0][:200]}`)"
        elif ticket.read_outsider:
            insist = "the ticket has read text or commits from outside the team"
    insist = insist or gates.lapsed_waiver(db, ticket, GateName.CHANGE, router.policy)
    gates.request(db, ticket, prepared.content, router.timing, insist=insist)


def _bounce(db: Session, ticket: Ticket, *, why: str) -> None:
    jobs.ask(db, ticket, JobKind.CHECKOUT)
    inbox.note(db, ticket, f"The change was not put forward, because {why}. Check your edits and propose it again.")


def _leave_their_branch(db: Session, ticket: Ticket, *, why: str) -> None:
    updates.forget_branch(db, ticket, "Changes no longer go to that pull request's branch.")
    _bounce(db, ticket, why=why)


def _refuse_markers(db: Session, ticket: Ticket, *, path: str) -> None:
    problem = f"conflict markers are left in {one_line(printable(path), 200)}"
    inbox.note(db, ticket, f"The change was not put forward, because {problem}. Resolve them and propose it again.")


def _was_returned(db: Session, ticket: Ticket) -> bool:
    last = audit.latest(db, ticket.id, _RETURNED, "gate.requested", "gate.waived")
    return last is not None and last.action == _RETURNED


def _return_secrets(db: Session, ticket: Ticket, places: tuple[str, ...]) -> None:
    audit.record(db, ticket, audit.ROUTER, _RETURNED, why=f"it may add a secret: {', '.join(places)}")
    news = (
        "The change was not put forward, because it adds what looks like a secret. Take each out, or use a "
        "placeholder, and propose it again. If it has to stay, say why in the body: a person will then decide."
    )
    inbox.note(db, ticket, news + "\n" + quoted("data", "\n".join(places), source="secret scan"))


def _provenance(ticket: Ticket) -> str:
    if ticket.source == TERMINAL:
        return ""
    where = f"#{parse_thread(ticket.thread)[1]}" if ticket.source == GITHUB else SOURCES[ticket.source].label
    return f"Signalbox ticket {ticket.name}, requested in {where}."


async def _author(router: RouterDeps, repo: str) -> tuple[str, str]:
    if outbox.is_local(repo):
        return _LOCAL_AUTHOR
    account = await router.github.account(repo)
    return account.login, account.email


async def conflict_markers_in(
    git: Git, start: str, commit: str, parents: Sequence[str], conflicts: Sequence[str]
) -> str | None:
    """The first file with more markers than the parents' versions. A new file can hold them as an example."""
    edited = await git.paths(*COMPARE, "-z", "--name-only", "--diff-filter=M", f"-G{_ENDS}", start, commit)
    for path, pattern in (dict.fromkeys(edited, _END) | dict.fromkeys(conflicts, _ANY)).items():
        found, *inherited = [len(pattern.findall(await _content(git, each, path))) for each in (commit, *parents)]
        if found > sum(inherited):
            return path
    return None


async def _content(git: Git, commit: str, path: str) -> bytes:
    is_file = " blob " in (await git("ls-tree", commit, "--", path)).partition("\t")[0]
    return await git.raw("cat-file", "blob", f"{commit}:{path}") if is_file else b""


async def _conflicts_if_current(
    mirror: Mirror, checkout: Checkout, branch: str | None, proposed_on: str
) -> tuple[str, ...] | None:
    """None unless the change was made on the commits that the branch has now."""
    if branch and await mirror.fetch(f"refs/heads/{branch}") != checkout.parent:
        return None
    if proposed_on != checkout.commit or not await obtain_checkout(mirror, checkout):
        return None
    if checkout.merges is None:
        return checkout.conflicts if checkout.commit != checkout.parent else ()
    trial = await trial_merge(mirror, checkout.parent, checkout.merges)
    return trial.conflicts if trial.commit == proposed_on else None


async def protected_in(git: Git, checkout: Checkout, commit: str, conflicts: Sequence[str]) -> list[str]:
    paths = await _paths_between(git, checkout.start, commit)
    if checkout.merges:
        # A file that neither parent has in this form is new too, even if git merged it by itself.
        ours, theirs = [{*await _paths_between(git, parent, commit)} for parent in checkout.parents]
        paths = sorted({*paths, *conflicts, *(ours & theirs)})
    return protected_paths(paths, also=await files_behind_guides(git, checkout.instructions))


async def _paths_between(git: Git, start: str, commit: str) -> list[str]:
    return await git.paths(*COMPARE, "-z", "--name-only", "--no-renames", start, commit)
