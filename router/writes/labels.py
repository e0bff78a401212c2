"""Adding labels and assignees. Neither can carry a marker, so a look-up asks whether they are there."""

from typing import Any

from router.failures import Stale
from router.github.client import GitHub
from router.github.events import parse_thread
from tickets.models.repo_writes import AddLabels, Assign
from tickets.models.writes import Receipt
from worker.building.setup import Attempt


class LabelCourier:
    def __init__(self, github: GitHub) -> None:
        self._github = github

    async def send(self, attempt: Attempt) -> Receipt:
        write = attempt.write
        assert isinstance(write, AddLabels | Assign)
        repo, number = parse_thread(write.place.thread)
        if isinstance(write, AddLabels):
            await self._github.write("post", repo, f"/issues/{number}/labels", {"labels": write.labels})
            return Receipt()
        issue = await self._github.write("post", repo, f"/issues/{number}/assignees", {"assignees": write.logins})
        if ignored := _missing(write, issue):  # GitHub answers 201 all the same
            raise Stale(f"GitHub did not assign {', '.join(ignored)}, who may have no access to {repo}")
        return Receipt()

    async def find(self, attempt: Attempt) -> Receipt | None:
        write = attempt.write
        assert isinstance(write, AddLabels | Assign)
        repo, number = parse_thread(write.place.thread)
        return None if _missing(write, await self._github.get(repo, f"/issues/{number}")) else Receipt()


def _missing(write: AddLabels | Assign, issue: dict[str, Any]) -> list[str]:
    if isinstance(write, AddLabels):
        wanted, there = write.labels, [label["name"] for label in issue.get("labels") or ()]
    else:
        wanted, there = write.logins, [user["login"] for user in issue.get("assignees") or ()]
    return [name for name in wanted if name.lower() not in map(str.lower, there)]
