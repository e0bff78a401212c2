"""The feed `github`, which finds the repositories worth polling, and its children, which poll one each."""

from fnmatch import fnmatchcase

from router.failures import Refused, TryLater
from router.github.dependencies import GitHubDeps
from router.github.polling.repository import poll
from router.source import PollPosition, PollResult
from rules.policy import Action, Policy
from rules.sources import GITHUB
from rules.validation import REPO_NAME
from tickets.core import repositories
from tickets.queue import periodic

MAX_REPOSITORIES = 500
"""Polling: the repositories that are polled. Each adds a second to the shortest interval."""
_DISCOVER_SECONDS = 300
# Even a 304 counts towards GitHub's limit of 900 reads a minute, and each repository takes six or more.
_SECONDS_PER_REPOSITORY = 1


class GitHubPoller:
    root = GITHUB

    def __init__(self, router: GitHubDeps, seconds: float) -> None:
        self._router = router
        self._seconds = seconds

    async def read(self, position: PollPosition) -> PollResult:
        try:
            if position.name == self.root:
                return await self._discover(position)
            others = await self._router.ledger.read(periodic.count_children, self.root) - 1
            again_in = max(self._seconds, others * _SECONDS_PER_REPOSITORY)
            return await poll(self._router, position.name.removeprefix(f"{GITHUB}:"), position, again_in)
        except (KeyError, TypeError, ValueError) as error:
            raise TryLater(f"GitHub's answer cannot be read ({type(error).__name__}: {error})") from error

    async def _discover(self, position: PollPosition) -> PollResult:
        await self._router.ledger.read(repositories.refresh, self._router.live_config)
        policy, problem = self._router.policy, None
        visible: list[str] = []
        if patterns := _patterns(policy):
            try:
                visible = sorted(name.lower() for name in await self._router.github.repositories())
            except Refused as error:
                visible = position.cursor.get("matching", [])
                problem = f"repositories cannot be listed, so name each in full: {error}"
        matching = [name for name in visible if any(fnmatchcase(name, pattern) for pattern in patterns)]
        barred = (repo.lower() for rule in policy.rules if rule.action is Action.DROP for repo in rule.repos or ())
        only_barred = {*barred} - {*_allowed(policy), *map(str.lower, self._router.live_config.repos)}
        # A former name is still asked for, since another repository can take it.
        known = (*policy.known_repos, *self._router.live_config.written.known_repos)
        names = list(dict.fromkeys([*(name for name in known if name not in only_barred), *matching]))
        if len(names) > MAX_REPOSITORIES:
            problem = f"only {MAX_REPOSITORIES} of {len(names):,} repositories are polled; narrow the rules' repos"
        children = [f"{GITHUB}:{name}" for name in names[:MAX_REPOSITORIES]]
        cursor = {"matching": matching[:MAX_REPOSITORIES]}
        return PollResult(max(self._seconds, _DISCOVER_SECONDS), cursor=cursor, children=children, problem=problem)


def _allowed(policy: Policy) -> list[str]:
    """The names and patterns of the repositories in which something could open a ticket."""
    rules = [rule for rule in policy.rules if rule.action is not Action.DROP]
    everywhere = ["*" for rule in rules if rule.repos is None and rule.applies_to(GITHUB)]
    named = (repo for rule in (*rules, *(each.rule for each in policy.schedules)) for repo in rule.repos or ())
    return [*everywhere, *map(str.lower, named)]


def _patterns(policy: Policy) -> list[str]:
    return [each for each in _allowed(policy) if not REPO_NAME.fullmatch(each)]
