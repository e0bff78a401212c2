from rules.events import SLACK
from rules.policy import Action
from rules.scope import Scope
from tickets.ledger import Refusal
from tickets.links import OpenLinked
from worker.inquiries import inquire
from worker.outcome import Outcome
from worker.tools.base import Context, Prose, RepoName, Tool


class OpenTicket(Tool):
    """Pass the request's part in another repository to a linked ticket, which gets the request and your note."""

    name = "open_ticket"
    is_for_lead = True
    repo: RepoName
    note: Prose

    @classmethod
    def is_offered(cls, context: Context) -> bool:
        ticket, rule = context.ticket, context.rule
        if not (ticket.source == SLACK and rule and rule.is_for_slack and rule.repos and context.mandate.follows):
            return False
        rules = (each for each in context.kit.policy.rules if each.is_for_slack and each.action is not Action.DROP)
        has_others = any(pattern.lower() != ticket.repo for each in rules for pattern in each.repos or ())
        return ticket.repo is None or (has_others and context.mandate.scope is not Scope.ANSWER)

    async def run(self, context: Context) -> Outcome:
        if self.repo == context.ticket.repo:
            raise Refusal(f"{self.repo} is this ticket's own repository.")
        linked = await inquire(context.kit.ledger, context.ticket, OpenLinked(repo=self.repo, note=self.note))
        if not linked.is_new:
            return Outcome(f"{linked.ticket} has the part in {self.repo} already, and was not given this note.")
        return Outcome(f"{linked.ticket} is opened, and the thread is told. If nothing is left for you, stay_silent.")
