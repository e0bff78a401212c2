"""Adding labels and assignees. Neither can carry a marker, so a look-up asks whether they are there."""

from typing import Any

from router.dependencies import RouterDeps
from router.failures import Stale
from router.github.events import parse_thread
from router.send_attempt import Attempt
from router.writes.base import Entry
from router.writes.repo_write import RepoWriteHandler
from tickets.models.repo_writes import AddLabels, Assign
from tickets.models.writes import Receipt


class LabelHandler(RepoWriteHandler[AddLabels | Assign]):
    async def send(self, router: RouterDeps, attempt: Attempt[AddLabels | Assign]) -> Receipt:
        write = attempt.write
        repo, number = parse_thread(write.place.thread)
        if isinstance(write, AddLabels):
            await router.github.write("post", repo, f"/issues/{number}/labels", {"labels": write.labels})
            return Receipt()
        issue = await router.github.write("post", repo, f"/issues/{number}/assignees", {"assignees": write.logins})
        if ignored := _missing(write, issue):  # GitHub answers 201 all the same
            raise Stale(f"GitHub did not assign {', '.join(ignored)}, who may have no access to {repo}")
        return Receipt()

    async def find(self, router: RouterDeps, attempt: Attempt[AddLabels | Assign]) -> Receipt | None:
        write = attempt.write
        repo, number = parse_thread(write.place.thread)
        return None if _missing(write, await router.github.get(repo, f"/issues/{number}")) else Receipt()

    def on_sent(self, entry: Entry[AddLabels | Assign], receipt: Receipt, what: str | None = None) -> None:
        super().on_sent(entry, receipt, entry.write.words)


def _missing(write: AddLabels | Assign, issue: dict[str, Any]) -> list[str]:
    if isinstance(write, AddLabels):
        wanted, there = write.labels, [label["name"] for label in issue.get("labels") or ()]
    else:
        wanted, there = write.logins, [user["login"] for user in issue.get("assignees") or ()]
    return [name for name in wanted if name.lower() not in map(str.lower, there)]
