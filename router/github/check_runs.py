"""A commit's check runs, without the failures and skips that a later run has overtaken.

GitHub's `filter=latest` holds only within one suite. Each new run of a workflow on the same commit, as when a pull
request is edited or marked ready, is another suite, and the old one's failed and cancelled jobs stay listed for good.
"""

from typing import Any

from router.failures import Refused
from router.github.api.client import GitHub

Item = dict[str, Any]
# A job of another workflow or trigger can have the same name, and says nothing of this one.
_LINEAGE = ("workflow_id", "event", "head_branch")


async def current(github: GitHub, repo: str, commit: str) -> list[Item]:
    runs = await github.list(repo, "/commits/{commit}/check-runs", within="check_runs", commit=commit)
    if not any(_may_be_outdated(run) and _suite(run) for run in runs):
        return runs
    try:
        workflows = await github.list(repo, "/actions/runs{?head_sha}", within="workflow_runs", head_sha=commit)
    except Refused:
        return runs  # without Actions, every failure stands
    judged = (_after(_later_workflows(run, workflows), run, runs) if _may_be_outdated(run) else run for run in runs)
    return [run for run in judged if run]


def is_red(run: Item) -> bool:
    return run["status"] == "completed" and run["conclusion"] not in (None, "success", "skipped", "neutral")


def _may_be_outdated(run: Item) -> bool:
    return is_red(run) or run["conclusion"] == "skipped"


def _suite(run: Item) -> int | None:
    return (run.get("check_suite") or {}).get("id")


def _later_workflows(run: Item, workflows: list[Item]) -> list[Item]:
    own = next((each for each in workflows if _suite(run) and each.get("check_suite_id") == _suite(run)), None)
    return [each for each in workflows if own and each["id"] > own["id"] and all(each[k] == own[k] for k in _LINEAGE)]


def _after(later: list[Item], job: Item, runs: list[Item]) -> Item | None:
    """What a red or skipped job amounts to now. Skipping it the next time makes nothing good."""
    suites = {each["check_suite_id"] for each in later if "check_suite_id" in each}
    again = [run for run in runs if run["name"] == job["name"] and _suite(run) in suites]
    if any(run["conclusion"] != "skipped" for run in again):
        return None
    if not again and any(each["status"] != "completed" for each in later):
        return job | {"status": "queued", "conclusion": None}  # a job is listed only once it can start
    # A job that is cancelled before its matrix is expanded has a name that no later job has.
    is_void = not again and job["conclusion"] == "cancelled" and any(each["conclusion"] == "success" for each in later)
    return None if is_void else job
