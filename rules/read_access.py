"""For whom a ticket may read one of its rule's `read_repos`. `access.repo` is the repository to be read."""

from itertools import takewhile

from rules.access import Access
from rules.events import Event
from rules.facts import PERMISSIONS, Permission, known
from rules.matching import first_match
from rules.policy import Action, Rule
from rules.repositories import covers_repo
from rules.sources import GITHUB
from rules.validation import ANYONE


def is_barred(event: Event | None, rule: Rule, access: Access) -> bool:
    """Whether a drop rule above `rule` closes the repository to the sender."""
    above = takewhile(lambda each: each.name != rule.name, access.policy.rules)
    barring = [each for each in above if each.action is Action.DROP]
    if not barring:
        return False
    if event is None:  # a request from the console, which has only a sender to test
        covering = (each for each in barring if each.repos and covers_repo(each, access.repo or ""))
        return any(ANYONE in each.senders or access.may_ask(each) for each in covering)
    return first_match(event.model_copy(update={"repo": access.repo}), barring, access) is not None


def may_read_private(rule: Rule, access: Access) -> bool:
    """GitHub decides. It cannot for a Slack member with no linked account, who gets what the operator named in full."""
    assert access.repo
    if login := access.account_on(GITHUB):
        return known(access.facts, Permission(access.repo, login, is_unverified=True)) in PERMISSIONS
    return access.repo in map(str.lower, rule.read_repos) and access.is_workspace_member


def is_foreign(repo: str, own: list[str]) -> bool:
    """Whether its commits could be anybody's."""
    return repo.partition("/")[0] not in {each.lower().partition("/")[0] for each in own}
