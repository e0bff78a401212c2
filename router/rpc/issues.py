"""One issue or pull request with its comments, and finding issues."""

import re
from typing import Any

from router.dependencies import RouterDeps
from router.failures import Refused
from router.github.passages import commented, written
from router.passages import MAX_ITEMS, Passage
from router.rpc import RpcResult
from router.rpc.authors import present
from tickets.db.ledger import Refusal
from tickets.delivery import write_permissions
from tickets.models.tables import Ticket
from tickets.queue.rpc_requests import FindIssues, ReadIssue

MAX_FOUND = 100
"""Tools: the issues that `look` finds."""
_TERM = re.compile(r'(-?[a-z]+:)?("[^"]*"|[^\s"]+)', re.IGNORECASE)
# These only narrow. Any other, such as repo: or org:, could reach beyond the ticket's repository.
_QUALIFIERS = ("is", "state", "label", "no", "author", "assignee", "milestone", "in", "created", "updated", "closed")


def repo_of(ticket: Ticket) -> str:
    if not (ticket.repo and write_permissions.is_on_github(ticket)):
        raise Refusal("This ticket has no repository on GitHub.")
    return ticket.repo


async def topic(router: RouterDeps, repo: str, kind: str, number: int) -> dict[str, Any]:
    """`kind` is "issues" or "pulls"."""
    try:
        found: dict[str, Any] = await router.github.get(repo, f"/{kind}/{number}")
    except Refused as error:
        if error.status not in (404, 410):
            raise
        raise Refusal(f"{repo} has no {'issue' if kind == 'issues' else 'pull request'} #{number}.") from None
    # GitHub redirects to wherever an issue was transferred, which this audience may not see.
    if not _is_in(found, repo) and not _is_in(found, (await router.github.get(repo))["full_name"]):
        raise Refusal(f"#{number} has moved to another repository.")
    return found


async def read_issue(router: RouterDeps, ticket: Ticket, question: ReadIssue) -> RpcResult:
    repo, number = repo_of(ticket), question.number
    issue = await topic(router, repo, "issues", number)
    comments = await router.github.list(repo, f"/issues/{number}/comments", at_most=MAX_ITEMS)
    passages = [_summary(issue, f"{issue['title']}\n\n{issue.get('body') or ''}")]
    passages += [commented(each, what="a comment") for each in comments]
    return await present(router, ticket, question, passages, capped(comments, "comments"))


async def find_issues(router: RouterDeps, ticket: Ticket, question: FindIssues) -> RpcResult:
    repo = repo_of(ticket)
    if question.query.strip():
        issues = await router.github.search_issues(repo, narrowing(question.query), at_most=MAX_FOUND)
        issues = [each for each in issues if "repository_url" in each and _is_in(each, repo)]
    else:
        issues = await router.github.list(repo, "/issues?state=open&sort=updated&direction=desc", at_most=MAX_FOUND)
    note = f"Only the first {MAX_FOUND} are listed; narrow the query." if len(issues) >= MAX_FOUND else None
    passages = [_summary(each, each["title"]) for each in issues]
    return await present(
        router,
        ticket,
        question,
        passages,
        note if issues else "Nothing matches all of those words." if question.query.strip() else "None is open.",
    )


def narrowing(query: str) -> str:
    """Every word is quoted, so that none is an operator. Raises Refusal."""
    terms = []
    for qualifier, value in _TERM.findall(query):
        if qualifier and qualifier.strip("-:").lower() not in _QUALIFIERS:
            raise Refusal(f"Put {qualifier} in quotes to look for it. The qualifiers are: {', '.join(_QUALIFIERS)}.")
        words = value.replace('"', "").replace("\\", " ")
        is_bare = qualifier and re.fullmatch(r"[\w.<>=*-]+", words)
        terms.append(f"{qualifier.lower()}{words}" if is_bare else f'{qualifier.lower()}"{words}"')
    # Some credentials may search only one of the two at a time.
    return " ".join(terms if {"is:issue", "is:pr", "is:pull-request"} & set(terms) else [*terms, "is:issue"])


def capped(items: list[Any], noun: str) -> str | None:
    return f"Only the first {MAX_ITEMS:,} {noun} were read." if len(items) >= MAX_ITEMS else None


def _summary(issue: dict[str, Any], text: str) -> Passage:
    return written(
        issue,
        text,
        what=f"{'pull request' if 'pull_request' in issue else 'issue'} #{issue['number']}",
        state=issue["state"],
        labels=", ".join(label["name"] for label in issue.get("labels") or ()),
        assignees=", ".join(user["login"] for user in issue.get("assignees") or ()),
    )


def _is_in(issue: dict[str, Any], repo: str) -> bool:
    return str(issue.get("repository_url", f"/repos/{repo}")).lower().endswith(f"/repos/{repo}".lower())
