"""Which of a commit's checks failed, and what they have to say."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from adapters.text import one_line
from router.failures import Failure
from router.github import check_runs
from router.github.api.client import GitHub
from router.github.ci_events import FAILURES
from router.github.logs import excerpt
from tickets.runs.quoting import quoted

MAX_LOGS = 4
"""Changes: the logs of failed CI jobs that the worker gets for one commit."""
_ACTIONS = "github-actions"


@dataclass(frozen=True)
class FailedCheck:
    name: str
    outcome: str
    url: str | None
    account: str  # of what went wrong
    job: int | None = None  # in GitHub Actions, the only CI whose logs GitHub holds


@dataclass(frozen=True)
class CheckSummary:
    red: list[FailedCheck]  # cancelled ones too
    is_running: bool
    outcomes: tuple[tuple[str, str], ...] = ()  # of every check, with its name

    @property
    def failed(self) -> list[FailedCheck]:
        return [check for check in self.red if check.outcome in FAILURES]


async def summarise(github: GitHub, repo: str, commit: str) -> CheckSummary:
    runs = await check_runs.current(github, repo, commit)
    statuses = await github.list(repo, "/commits/{commit}/status", within="statuses", commit=commit)
    red = []
    for run in runs:
        if check_runs.is_red(run):
            output = run.get("output") or {}
            account = "\n".join(filter(None, map(output.get, ("title", "summary", "text"))))
            job = run["id"] if (run.get("app") or {}).get("slug") == _ACTIONS else None
            red.append(FailedCheck(run["name"], run["conclusion"], run.get("html_url"), account, job))
    for each in statuses:
        if each["state"] in FAILURES:
            red.append(
                FailedCheck(each["context"], each["state"], each.get("target_url"), each.get("description") or "")
            )
    outcomes = [(run["name"], run["conclusion"] or run["status"]) for run in runs]
    outcomes += [(each["context"], each["state"]) for each in statuses]
    return CheckSummary(red, any(map(is_unfinished, (*runs, *statuses))), tuple(outcomes))


def is_unfinished(check: dict[str, Any]) -> bool:
    """Of a check run, or of a commit status."""
    return bool(check.get("status", "completed") != "completed" or check.get("state") == "pending")


async def evidence(github: GitHub, repo: str, checks: Sequence[FailedCheck]) -> str:
    """For a worker to read. Anyone whose code ran can write in a log, so all of it is marked as data."""
    names = one_line(", ".join(f"{check.name} ({check.outcome})" for check in _most_telling(checks)), 2_000)
    logs = (
        quoted("data", check.account, what="a CI log", name=one_line(check.name, 200), url=check.url)
        for check in await with_logs(github, repo, checks)
    )
    return "\n".join([quoted("data", names, what="failed checks"), *logs])


async def with_logs(github: GitHub, repo: str, checks: Sequence[FailedCheck]) -> list[FailedCheck]:
    """A few of those that have something to say."""
    read = await asyncio.gather(*(_with_log(github, repo, check) for check in _most_telling(checks)[:MAX_LOGS]))
    return [check for check in read if check.account]


def _most_telling(checks: Sequence[FailedCheck]) -> list[FailedCheck]:
    # One failed matrix job cancels the rest, whose logs say nothing.
    return sorted(checks, key=lambda check: check.outcome not in FAILURES)


async def _with_log(github: GitHub, repo: str, check: FailedCheck) -> FailedCheck:
    log = check.account
    if check.job is not None:
        try:
            log = await github.download(repo, f"/actions/jobs/{check.job}/logs")
        except Failure as error:
            log += f"\n(Its log could not be read: {error})"  # the worker can still run the tests itself
    return replace(check, account=await asyncio.to_thread(excerpt, log))
