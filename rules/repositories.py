"""Which repository a request means, where its source does not say."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from rules.events import Event
from rules.policy import Action, Policy, Rule
from rules.validation import REPO_NAME

# Each one can cost a permission look-up.
MAX_CANDIDATES = 20


def covers_repo(rule: Rule, repo: str) -> bool:
    if rule.repos is None:
        return not rule.is_for_slack
    return _is_among(repo, rule.repos)


def may_read(rule: Rule, repo: str) -> bool:
    return rule.action is not Action.DROP and _is_among(repo, rule.read_repos)


@lru_cache(maxsize=1024)
def _is_among(repo: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(repo.lower(), pattern.lower()) for pattern in patterns)


def candidates(event: Event, rule: Rule, policy: Policy) -> list[str]:
    """Those of the rule's repositories that the text names, or else all that are known."""
    return (named_for(event, rule, policy) or _known(rule, policy))[:MAX_CANDIDATES]


def repos_for_rights(repo: str | None, rule: Rule, policy: Policy) -> list[str | None]:
    """Where a person's rights count for a ticket. Without a repository, `permission:` holds in any of its rule's."""
    return [repo] if repo or not rule.is_for_slack else [None, *_known(rule, policy)[:MAX_CANDIDATES]]


def named_for(event: Event, rule: Rule, policy: Policy) -> list[str]:
    known = _known(rule, policy)
    if event.answer:
        # Only in an answer does a short name count: "api" is also an ordinary word.
        words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", event.answer.lower())}
        if chosen := _named(event.answer, rule, known):
            return chosen
        short = [repo for repo in known if repo.split("/")[1] in words]
        if short and len(short) == len({repo.split("/")[1] for repo in short}):  # two owners can each have an "api"
            return short
    return _named(event.text, rule, known)


def names_in(text: str) -> list[str]:
    """Whatever is written as a repository would be, paths too."""
    found = re.findall(rf"(?<![\w.-])(?=({REPO_NAME.pattern}))", text.lower(), re.ASCII)
    return list(dict.fromkeys(name.removesuffix(".git") for name in found))


def _known(rule: Rule, policy: Policy) -> list[str]:
    known = (repo for repo in policy.known_repos if covers_repo(rule, repo))
    return sorted(known, key=lambda repo: repo != (rule.default_repo or "").lower())


def _named(text: str, rule: Rule, known: list[str]) -> list[str]:
    # Under a bare "*", every path would pass for a repository, so the rule must name the owner.
    owners = {pattern.lower().partition("/")[0] for pattern in rule.repos or ()}
    names = names_in(text)
    return [name for name in names if name in known or (name.split("/")[0] in owners and covers_repo(rule, name))]
