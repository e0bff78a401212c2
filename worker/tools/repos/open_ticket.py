"""Offered when the rules could let the requester ask in another repository."""

from rules.policy import Action
from rules.repositories import covers_repo, names_in
from rules.scope import Scope
from rules.sources import GITHUB, is_chat
from tickets.core import links
from tickets.core.links import OpenLinked
from tickets.db.ledger import Refusal
from worker.rpc import call_router
from worker.tools.base import Offer, Prose, RepoName, Tool, ToolContext
from worker.tools.outcome import Outcome


class OpenTicket(Tool):
    """Pass the request's part in another repository to a linked ticket, which gets the request and your note."""

    name = "open_ticket"
    is_for_lead = True
    repo: RepoName
    note: Prose

    @classmethod
    async def offers(cls, context: ToolContext) -> list[Offer]:
        ticket, rule, mandate = context.ticket, context.rule, context.mandate
        if not (rule and rule.prompt is None and mandate.follows) or (ticket.repo and mandate.scope is Scope.ANSWER):
            return []
        own = (ticket.repo or "").lower()
        rules = [r for r in context.deps.policy.rules if r.applies_to(ticket.source) and r.action is not Action.DROP]
        if is_chat(ticket.source) and rule.repos:
            is_useful = any(pattern.lower() != own for each in rules for pattern in each.repos or ())
        elif ticket.source == GITHUB:
            requests = await context.deps.ledger.read(links.requests, ticket)
            named = {repo for each in requests if each.content for repo in names_in(each.content.text)} - {own}
            # Or else every path would pass for a repository.
            owners = {repo.partition("/")[0] for repo in (own, *context.deps.policy.known_repos)}
            is_useful = any(covers_repo(r, repo) for r in rules for repo in named if repo.partition("/")[0] in owners)
        else:
            is_useful = False
        return await super().offers(context) if is_useful else []

    async def run(self, context: ToolContext) -> Outcome:
        if self.repo == (context.ticket.repo or "").lower():
            raise Refusal(f"{self.repo} is this ticket's own repository.")
        linked = await call_router(context.deps.ledger, context.ticket, OpenLinked(repo=self.repo, note=self.note))
        if not linked.is_new:
            return Outcome(f"{linked.ticket} has the part in {self.repo} already, and was not given this note.")
        return Outcome(f"{linked.ticket} takes it on, and the thread is told. Do what is left, or stay_silent.")
