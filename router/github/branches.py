"""What GitHub permits on a branch."""

from dataclasses import dataclass

from router.failures import Refused
from router.github import reads
from router.github.api.client import GitHub
from tickets.models.records import TheirPull


@dataclass(frozen=True)
class Ruleset:
    """What all the rulesets that cover one branch add up to."""

    barred_methods: frozenset[str] = frozenset()
    has_queue: bool = False


async def why_closed(github: GitHub, repo: str, branch: str) -> str | None:
    """Why no change may go straight to a branch, even though it is a pull request's head."""
    if branch == (await reads.repository(github, repo)).default_branch:
        return f"`{branch}` is the default branch"
    try:
        found = await github.get(repo, "/branches/{branch}", branch=branch)
    except Refused as error:
        if error.status != 404:
            raise
        return f"`{branch}` cannot be found"
    return f"`{branch}` is protected" if found.get("protected", True) else None


async def why_lost(github: GitHub, repo: str, theirs: TheirPull) -> str | None:
    """Why a branch that was open to the ticket's changes no longer is."""
    pull = await reads.pull(github, repo, theirs.number)
    if not pull.is_open or pull.head_branch != theirs.branch:
        return f"#{theirs.number} has ended"
    return await why_closed(github, repo, theirs.branch)


async def ruleset(github: GitHub, repo: str, branch: str) -> Ruleset:
    try:
        rules = await github.list(repo, "/rules/branches/{branch}", branch=branch)
    except Refused as error:
        if error.status not in (403, 404):  # a plan or an Enterprise Server that has no rulesets
            raise
        return Ruleset()
    kinds = {rule["type"] for rule in rules}
    barred = {"merge"} if "required_linear_history" in kinds else set()
    for rule in rules:
        if allowed := (rule.get("parameters") or {}).get("allowed_merge_methods"):
            barred |= reads.MERGE_METHODS.keys() - set(allowed)
    return Ruleset(frozenset(barred), has_queue="merge_queue" in kinds)
