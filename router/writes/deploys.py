"""Deploying after a merge. Each write names the merged commit, so that no later one is deployed."""

from typing import Any, TypeVar

from sqlalchemy.orm import Session

from router.dependencies import RouterDeps
from router.failures import Refused, Stale, TryLater, Unknowable
from router.send_attempt import Attempt
from router.writes.base import Entry, GitHubHandler
from router.writes.push import last_check_for_git
from tickets.admin import backup
from tickets.delivery import outbox
from tickets.models.records import DeployContent
from tickets.models.tables import Gate, Ticket
from tickets.models.writes import Deployment, Dispatch, Receipt, Tag
from tickets.pulls import updates
from tickets.runs import inbox

D = TypeVar("D", Tag, Dispatch, Deployment)


def after_merge(db: Session, ticket: Ticket, gate: Gate, deploy: DeployContent, commit: str) -> None:
    action = deploy.action
    if action is None:
        outbox.notify(db, ticket, f"{_merge_news(deploy, commit)}.")
    elif action.environment:
        backup.start_deploy(db, ticket, Deployment(commit=commit, environment=action.environment), gate)
    else:
        outbox.perform(db, ticket, Tag(commit=commit, tag=f"signalbox-deploy/{commit[:12]}"), gate)
    updates.forget_branch(db, ticket, f"{_merge_news(deploy, commit)}.")


def announce(entry: Entry[Any], news: str) -> None:
    outbox.notify(entry.db, entry.ticket, news)
    inbox.note(entry.db, entry.ticket, news, wakes=False)


class _DeployHandler(GitHubHandler[D]):
    def on_withdrawn(self, entry: Entry[D], why: str) -> None:
        news = f"{entry.write.commit[:12]} is merged but **not deployed**, because {why}."
        outbox.notify(entry.db, entry.ticket, news)


class TagHandler(_DeployHandler[Tag]):
    async def send(self, router: RouterDeps, attempt: Attempt[Tag]) -> Receipt:
        write = attempt.write
        mirror = await router.mirrors.of(attempt.deploy.repo)
        if not await mirror.obtain(write.commit):
            raise TryLater(f"commit {write.commit[:12]} cannot be fetched")  # git can lag behind a merge
        not_after = await last_check_for_git(attempt, mirror.git)
        try:
            await mirror.push(mirror.git, write.commit, f"refs/tags/{write.tag}", expected=None, not_after=not_after)
        except Stale as error:
            raise Refused(f"the tag `{write.tag}` already names another commit") from error
        return Receipt(ref=write.commit)

    async def find(self, router: RouterDeps, attempt: Attempt[Tag]) -> Receipt | None:
        write = attempt.write
        tagged = await (await router.mirrors.of(attempt.deploy.repo)).fetch(f"refs/tags/{write.tag}")
        return Receipt(ref=write.commit) if tagged == write.commit else None

    def on_sent(self, entry: Entry[Tag], receipt: Receipt) -> None:
        if (action := entry.content(DeployContent).action) and action.workflow:
            dispatch = Dispatch(commit=entry.write.commit, tag=entry.write.tag, workflow=action.workflow)
            backup.start_deploy(entry.db, entry.ticket, dispatch, entry.approval)


class DispatchHandler(_DeployHandler[Dispatch]):
    async def send(self, router: RouterDeps, attempt: Attempt[Dispatch]) -> Receipt:
        write = attempt.write
        path = "/actions/workflows/{workflow}/dispatches"
        await router.github.write("post", attempt.deploy.repo, path, {"ref": write.tag}, workflow=write.workflow)
        return Receipt()

    async def find(self, router: RouterDeps, attempt: Attempt[Dispatch]) -> Receipt | None:
        write = attempt.write
        path = "/actions/workflows/{workflow}/runs?event=workflow_dispatch{&head_sha}"
        runs = await router.github.list(
            attempt.deploy.repo, path, within="workflow_runs", workflow=write.workflow, head_sha=write.commit
        )
        for run in runs:
            if run["head_branch"] == write.tag and await router.github.is_ours(run, "actor"):
                return Receipt(ref=str(run["id"]))
        # A run can appear minutes after its dispatch, so finding none proves nothing.
        raise Unknowable(f"GitHub shows no run of `{write.workflow}` on `{write.tag}`, but one may yet appear")

    def on_sent(self, entry: Entry[Dispatch], receipt: Receipt) -> None:
        merged = _merge_news(entry.content(DeployContent), entry.write.commit)
        announce(entry, f"{merged}, and started `{entry.write.workflow}` on that commit.")


class DeploymentHandler(_DeployHandler[Deployment]):
    async def send(self, router: RouterDeps, attempt: Attempt[Deployment]) -> Receipt:
        write = attempt.write
        request = {
            "ref": write.commit,
            "environment": write.environment,
            "auto_merge": False,  # the default would merge later commits in first
            "required_contexts": [],  # the checks ran on the pull request's head, not on this commit
            "payload": {"signalbox": attempt.key},
            "description": f"Pull request #{attempt.deploy.pull}",
        }
        return Receipt(ref=str((await router.github.write("post", attempt.deploy.repo, "/deployments", request))["id"]))

    async def find(self, router: RouterDeps, attempt: Attempt[Deployment]) -> Receipt | None:
        write = attempt.write
        for found in await router.github.list(attempt.deploy.repo, "/deployments{?sha}", sha=write.commit):
            # Not by its key, which a restored ledger has forgotten. A merged commit is deployed only once.
            is_same = found["environment"] == write.environment and "signalbox" in str(found.get("payload"))
            if is_same and await router.github.is_ours(found, "creator"):
                return Receipt(ref=str(found["id"]))
        return None

    def on_sent(self, entry: Entry[Deployment], receipt: Receipt) -> None:
        merged = _merge_news(entry.content(DeployContent), entry.write.commit)
        announce(entry, f"{merged}, and created its deployment to `{entry.write.environment}`.")


def _merge_news(deploy: DeployContent, commit: str) -> str:
    return f"Merged #{deploy.pull} into `{deploy.base_branch}` as {commit[:12]}"
