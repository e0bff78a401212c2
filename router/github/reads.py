"""What the router asks GitHub."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from router.failures import Refused
from router.github import check_runs
from router.github.api.client import GitHub
from rules.facts import PERMISSIONS
from tickets.models.settings import MB, WorkspaceSettings

FIRST_CHECK = "a first check"
MERGE_METHODS = {"squash": "allow_squash_merge", "merge": "allow_merge_commit", "rebase": "allow_rebase_merge"}


@dataclass(frozen=True)
class Repository:
    full_name: str
    default_branch: str
    merge_methods: tuple[str, ...]  # those that it allows, the preferred one first
    is_public: bool
    size: int = 0  # in bytes


@dataclass(frozen=True)
class Pull:
    is_open: bool
    head: str
    head_branch: str
    base_branch: str
    is_fork: bool
    merge_commit: str | None  # none unless it is merged
    ended_by: str | None
    node_id: str
    author: str
    is_draft: bool
    merge_state: str  # GitHub's word, such as "clean", "blocked", "behind" or "dirty"; "unknown" while it computes
    can_rebase: bool
    title: str
    body: str


class Result(Enum):
    GREEN = auto()
    NEUTRAL = auto()
    SKIPPED = auto()
    RUNNING = auto()
    RED = auto()


@dataclass(frozen=True)
class Checks:
    failed: tuple[str, ...] = ()
    awaited: tuple[str, ...] = ()


async def permission(github: GitHub, repo: str, login: str) -> str:
    try:
        found = await github.get(repo, "/collaborators/{login}/permission", login=login)
    except Refused as error:
        if error.status != 404:
            raise
        await github.get(repo)  # a repository that we cannot see is a 404 too, and that is no answer
        return "none"
    # A custom role has a name of its own, and counts as the role that it builds on.
    return next((found[key] for key in ("role_name", "permission") if found.get(key) in PERMISSIONS), "none")


async def repository(github: GitHub, repo: str) -> Repository:
    found = await github.get(repo)
    methods = tuple(method for method, flag in MERGE_METHODS.items() if found.get(flag, True))
    size = (found.get("size") or 0) * 1024
    return Repository(found["full_name"], found["default_branch"], methods, not found.get("private"), size)


async def is_on_default_branch(github: GitHub, repo: str, commit: str) -> bool:
    branch = (await repository(github, repo)).default_branch
    try:
        found = await github.get(repo, "/compare/{branch}...{commit}?per_page=1", branch=branch, commit=commit)
    except Refused as error:
        if error.status != 404:
            raise
        return False  # unknown, or with no history in common
    return found["status"] in ("identical", "behind")


async def pull(github: GitHub, repo: str, number: int) -> Pull:
    found = await github.get(repo, "/pulls/{number}", number=number)
    head, base, ended_by = found["head"], found["base"], found.get("merged_by")
    if found["state"] != "open" and not found.get("merged"):
        with suppress(Refused):  # only its issue says who closed it
            ended_by = (await github.get(repo, "/issues/{number}", number=number)).get("closed_by")
    return Pull(
        is_open=found["state"] == "open",
        head=head["sha"],
        head_branch=head["ref"],
        base_branch=base["ref"],
        is_fork=(head.get("repo") or {}).get("id") != base["repo"]["id"],
        merge_commit=found["merge_commit_sha"] if found.get("merged") else None,
        ended_by=(ended_by or {}).get("login"),
        node_id=found["node_id"],
        author=(found.get("user") or {}).get("login", "ghost"),
        is_draft=bool(found.get("draft")),
        merge_state=_merge_state(found),
        can_rebase=found.get("rebaseable") is not False,
        title=found.get("title") or "",
        body=found.get("body") or "",
    )


def _merge_state(pull: dict[str, Any]) -> str:
    if pull.get("mergeable") is None:
        return "unknown"
    return str(pull.get("mergeable_state")) if pull["mergeable"] else "dirty"


async def checks(
    github: GitHub, repo: str, commit: str, required: Sequence[str] | None, *, is_draft: bool = False
) -> Checks:
    if required is not None and not required:
        return Checks()
    runs = await check_runs.current(github, repo, commit)
    statuses = await github.list(repo, "/commits/{commit}/status", within="statuses", commit=commit)
    results = [(run["name"], _result(run["conclusion"] if run["status"] == "completed" else None)) for run in runs]
    results += [(each["context"], _result(each["state"])) for each in statuses]
    return judge(results, required, is_draft=is_draft)


def judge(results: Sequence[tuple[str, Result]], required: Sequence[str] | None, *, is_draft: bool = False) -> Checks:
    """A named check must have passed. Without names, none may be red or running, and one must be green."""

    def named(*kinds: Result) -> set[str]:
        return {name for name, result in results if result in kinds and (required is None or name in required)}

    failed, awaited = named(Result.RED), named(Result.RUNNING)
    if required is not None:
        awaited |= set(required) - named(*Result)
        # GitHub counts a skipped check as passed. But a job is also skipped when one that it needs has failed,
        # and by a workflow that tests no drafts. Neither has been tested.
        if skipped := named(Result.SKIPPED) - named(Result.GREEN, Result.NEUTRAL, Result.RED, Result.RUNNING):
            failed |= {name for name, result in results if result is Result.RED}
            awaited |= skipped if is_draft else set()
    elif not (named(Result.GREEN) or failed or awaited):
        awaited = {FIRST_CHECK}
    return Checks(tuple(sorted(failed)), tuple(sorted(awaited)))


def _result(word: str | None) -> Result:
    if word is None or word == "pending":
        return Result.RUNNING
    return {"success": Result.GREEN, "neutral": Result.NEUTRAL, "skipped": Result.SKIPPED}.get(word, Result.RED)


def require_fits(settings: WorkspaceSettings, repository: Repository) -> None:
    """Refuses a repository that is too large, before any of it is fetched."""
    limit = settings.repo_mb
    if repository.size > limit * MB:
        raise Refused(
            f"GitHub gives the size of {repository.full_name} as {repository.size / MB:,.0f} MB, and the limit is "
            f"{limit:,} MB. The operator can raise `workspaces.repo_mb`."
        )


async def has_member(github: GitHub, team: str, login: str) -> bool:
    """`team` is "org/slug". GitHub counts the members of its child teams too."""
    org, _, slug = team.partition("/")
    try:
        found = await github.get_in_org(org, "/teams/{slug}/memberships/{login}", slug=slug, login=login)
    except Refused as error:
        if error.status != 404:
            raise
        await describe_team(github, team)  # a team that we cannot see is a 404 too, and that is no answer
        return False
    return bool(found.get("state") == "active")  # "pending" is only an invitation


async def describe_team(github: GitHub, team: str) -> dict[str, Any]:
    org, _, slug = team.partition("/")
    try:
        return dict(await github.get_in_org(org, "/teams/{slug}", slug=slug))
    except Refused as error:
        if error.status != 404:
            raise
        fix = "check its slug, and grant Members (read) on the organisation, or read:org to a classic token"
        raise Refused(f"the team {team} does not exist, or is hidden from Signalbox; {fix}") from error
