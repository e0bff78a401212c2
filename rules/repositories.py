"""Which repository a request means, where its source does not say."""

import re
from fnmatch import fnmatchcase

from rules.events import Event
from rules.policy import Policy, Rule
from rules.validation import REPO_NAME

# Each one can cost a permission look-up.
MAX_CANDIDATES = 20


def covers_repo(rule: Rule, repo: str) -> bool:
    if rule.repos is None:
        return not rule.is_for_slack
    return any(fnmatchcase(repo.lower(), pattern.lower()) for pattern in rule.repos)


def candidates(event: Event, rule: Rule, policy: Policy) -> list[str]:
    """Those of the rule's repositories that the text names, or else all that are known."""
    known = [repo for repo in policy.known_repos if covers_repo(rule, repo)]
    if event.answer:
        # Only in an answer does a short name count: "api" is also an ordinary word.
        words = {word.rstrip(".") for word in re.findall(r"[\w./-]+", event.answer.lower())}
        if chosen := _named(event.answer, rule, known) or [repo for repo in known if repo.split("/")[1] in words]:
            return chosen[:MAX_CANDIDATES]
    return (_named(event.text, rule, known) or known)[:MAX_CANDIDATES]


def _named(text: str, rule: Rule, known: list[str]) -> list[str]:
    # Under a bare "*", every path would pass for a repository, so the rule must name the owner.
    owners = {pattern.lower().partition("/")[0] for pattern in rule.repos or ()}
    found = re.findall(rf"(?<![\w.-])(?=({REPO_NAME.pattern}))", text.lower(), re.ASCII)
    names = dict.fromkeys(name.removesuffix(".git") for name in found)
    return [name for name in names if name in known or (name.split("/")[0] in owners and covers_repo(rule, name))]
