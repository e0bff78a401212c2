"""How many tickets a Slack request gets, and in which repositories: none, one or several."""

import re
from dataclasses import replace

from rules.access import Access
from rules.decisions import Grant, ThreadTicket
from rules.events import Event
from rules.matching import first_match
from rules.policy import Action, Policy
from rules.repositories import MAX_CANDIDATES, may_read, named_for, names_in
from rules.scope import Scope
from rules.sources import is_chat

# A wrong guess costs little: a ticket with no repository can still pass the request to one.
_QUESTION = re.compile(
    r"\A\W*(please\W+)?(what|why|how|who|where|when|which|explain|compare|research|summari[sz]e|find out|look up)\b"
    r"|[?\uff1f\u061f][^\w?\uff1f\u061f]*+\Z",
    re.IGNORECASE,
)
_ABOUT_CODE = re.compile(r"\b(repo|repository|codebase)\b|(?<!\S)`?[a-z_][\w/-]+\.(?!com|org|net|io)[a-z]{1,4}\b")
_NO_REPOSITORY = re.compile(r"\W*(none|neither)\b", re.IGNORECASE)


def request_grant(event: Event, access: Access) -> Grant | None:
    """The first match. Each repository that a Slack request names is matched by itself, as on GitHub."""
    grant = first_match(event, access.policy.rules, access)
    if (
        not is_chat(event.source)
        or not (grant and grant.rule.repos)
        or grant.as_anyone
        or grant.rule.action is Action.DROP
    ):
        return grant
    grants = {repo: each for repo in named_repos(event, access.policy) if (each := grant_in(event, repo, access))}
    if not grants:
        return grant
    first, *rest = grants
    grant = grants[first]
    if all(each.scope is Scope.ANSWER for each in grants.values()):
        rest = [repo for repo in rest if not may_read(grant.rule, repo)]  # one ticket gives one answer
    return replace(grant, repos=(first, *rest), is_named=True)


def grant_in(event: Event, repo: str, access: Access) -> Grant | None:
    grant = first_match(event.model_copy(update={"repo": repo}), access.policy.rules, access)
    return grant if grant and not grant.as_anyone and grant.rule.action is not Action.DROP else None


def named_repos(event: Event, policy: Policy) -> list[str]:
    """Those that some Slack rule covers, in the order of the text."""
    rules = (rule for rule in policy.rules if rule.is_for_slack and rule.action is not Action.DROP)
    named = dict.fromkeys(repo for rule in rules for repo in named_for(event, rule, policy))
    order = {repo: place for place, repo in enumerate(names_in(event.text))}
    return sorted(named, key=lambda repo: order.get(repo, len(order)))[:MAX_CANDIDATES]


def repos_meant(event: Event, grant: Grant, name: str) -> tuple[str, ...] | None:
    """None if somebody still has to say."""
    if grant.is_named or len(grant.repos) == 1 or not grant.rule.repos:
        return grant.repos
    if (default := (grant.rule.default_repo or "").lower()) in grant.repos:
        return (default,)
    text = re.sub(rf"@{re.escape(name)}\b", "", event.text, flags=re.IGNORECASE)
    if event.answer:
        return () if _NO_REPOSITORY.match(re.sub(r"@\S+", "", event.answer)) else None
    is_research = (grant.scope is Scope.ANSWER or _QUESTION.search(text)) and not _ABOUT_CODE.search(text)
    return () if is_research else None


def addressees(text: str, linked: list[ThreadTicket]) -> list[ThreadTicket]:
    """Whom a message in a shared thread is for. If it does not say, "actually, don't" has to reach them all."""
    numbers = {int(number) for number in re.findall(r"\bT-([0-9]{1,15})\b", text, re.IGNORECASE)}
    repos = names_in(text)
    return (
        [ticket for ticket in linked if ticket.id in numbers]
        or [ticket for ticket in linked if ticket.repo in repos]
        or [ticket for ticket in linked if not ticket.is_done]
        or [ticket for ticket in linked if ticket.repo]
        or linked
    )
