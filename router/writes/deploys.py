"""The two deploy actions. Each names the merged commit, so that no later one is deployed."""

from router.dependencies import RouterDeps
from router.failures import Unknowable
from tickets.models.writes import Deployment, Dispatch, Receipt
from worker.building.setup import Attempt


class DispatchCourier:
    def __init__(self, router: RouterDeps) -> None:
        self._github = router.github

    async def send(self, attempt: Attempt) -> Receipt:
        write = attempt.write
        assert isinstance(write, Dispatch)
        path = "/actions/workflows/{workflow}/dispatches"
        await self._github.write("post", attempt.deploy.repo, path, {"ref": write.tag}, workflow=write.workflow)
        return Receipt()

    async def find(self, attempt: Attempt) -> Receipt | None:
        write = attempt.write
        assert isinstance(write, Dispatch)
        path = "/actions/workflows/{workflow}/runs?event=workflow_dispatch{&head_sha}"
        runs = await self._github.list(
            attempt.deploy.repo, path, within="workflow_runs", workflow=write.workflow, head_sha=write.commit
        )
        for run in runs:
            if run["head_branch"] == write.tag and await self._github.is_ours(run, "actor"):
                return Receipt(ref=str(run["id"]))
        # A run can appear minutes after its dispatch, so finding none proves nothing.
        raise Unknowable(f"GitHub shows no run of `{write.workflow}` on `{write.tag}`, but one may yet appear")


class DeploymentCourier:
    def __init__(self, router: RouterDeps) -> None:
        self._github = router.github

    async def send(self, attempt: Attempt) -> Receipt:
        write = attempt.write
        assert isinstance(write, Deployment)
        request = {
            "ref": write.commit,
            "environment": write.environment,
            "auto_merge": False,  # the default would merge later commits in first
            "required_contexts": [],  # the checks ran on the pull request's head, not on this commit
            "payload": {"signalbox": attempt.key},
            "description": f"Pull request #{attempt.deploy.pull}",
        }
        return Receipt(ref=str((await self._github.write("post", attempt.deploy.repo, "/deployments", request))["id"]))

    async def find(self, attempt: Attempt) -> Receipt | None:
        write = attempt.write
        assert isinstance(write, Deployment)
        for found in await self._github.list(attempt.deploy.repo, "/deployments{?sha}", sha=write.commit):
            # Not by its key, which a restored ledger has forgotten. A merged commit is deployed only once.
            is_same = found["environment"] == write.environment and "signalbox" in str(found.get("payload"))
            if is_same and await self._github.is_ours(found, "creator"):
                return Receipt(ref=str(found["id"]))
        return None
