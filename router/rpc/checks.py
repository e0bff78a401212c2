"""A pull request's checks, with the logs of those that failed."""

from dataclasses import replace

from router.dependencies import RouterDeps
from router.github import failed_checks
from router.rpc import RpcResult
from router.rpc.authors import present
from router.rpc.diffs import by_its_author
from router.rpc.issues import repo_of, topic
from tickets.models.tables import Ticket
from tickets.queue.rpc_requests import ReadChecks


async def read_checks(router: RouterDeps, ticket: Ticket, question: ReadChecks) -> RpcResult:
    repo = repo_of(ticket)
    pull = await topic(router, repo, "pulls", question.number)
    head = pull["head"]["sha"]
    summary = await failed_checks.summarise(router.github, repo, head)
    if not summary.outcomes:
        return await present(router, ticket, question, [], f"No check has reported on {head[:12]}.")
    source = by_its_author(pull)  # its code decides what the checks are called, and what they print
    listing = "\n".join(f"{outcome}: {name}" for name, outcome in summary.outcomes)
    passages = [replace(source, text=listing, about={"what": f"the checks of {head[:12]}"})]
    passages += [
        replace(source, text=check.account, about={"what": "a CI log", "name": check.name, "url": check.url})
        for check in await failed_checks.with_logs(router.github, repo, summary.red)
    ]
    return await present(router, ticket, question, passages)
