from functools import partial
from typing import Annotated

from pydantic import Field, StringConstraints
from sqlalchemy.orm import Session

from adapters.text import one_line, printable
from rules.scope import Scope
from tickets import audit, inbox, snapshots
from tickets.ledger import Refusal
from tickets.quoting import quoted
from tickets.records import Checkout, Evidence, EvidenceStatus
from tickets.schema import Ticket
from tickets.snapshots import Edits
from worker.building import trees
from worker.building.sources import REPOSITORY_FILE, repository_settings
from worker.evidence.baselines import Baselines
from worker.evidence.proving import Proof, Prover
from worker.outcome import Outcome
from worker.tools.base import Context, Tool

MAX_RETURNS = 3
_TITLE_CHARS = 200
_RETURNED = "checks.returned"
_OVERTAKEN = "The change was not proposed, because a message arrived while its checks ran. Read it, then propose again."


class ProposeChange(Tool):
    """Propose all edits as one commit. `title` and `body` are its message and the pull request's text, so in a
    revision cover all of it. Ends your turn."""

    name = "propose_change"
    is_for_lead = True
    needs = Scope.CHANGE
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=_TITLE_CHARS)]
    body: str = Field(max_length=8_000)

    async def run(self, context: Context) -> Outcome:
        context.require_writable()
        edits = await context.bench.proposal()
        if edits.bundle is None and not (context.ticket.checkout and _is_a_change(context.ticket.checkout)):
            raise Refusal("Nothing in the checkout has changed, so there is nothing to propose.")
        await _refuse_broken_recipe(context, edits)
        proof = await _prove(context, edits)
        evidence = proof.evidence
        if proof.awaits_approval:
            return Outcome(f"Not proposed. {evidence.reason} Propose it again once that is decided.", ends_turn=True)
        if evidence.status is EvidenceStatus.FAILED:
            returns = await context.kit.ledger.read(audit.count_since, context.ticket.id, _RETURNED, "change.proposed")
            if returns < MAX_RETURNS:
                return _returned(proof, returns + 1)

        def propose(db: Session, ticket: Ticket) -> None:
            # Checks can take minutes, and a waived gate would push the change before "wait, don't" was read.
            if evidence.base and any(each.wakes and each.amends for each in inbox.unread(db, ticket.id)):
                raise Refusal(_OVERTAKEN)
            snapshots.propose(db, ticket, edits, one_line(self.title, _TITLE_CHARS), self.body.strip(), evidence)

        news = f"The change is proposed, not yet pushed. You will be told more. {_summary(evidence)}"
        return Outcome(news, effect=propose, ends_turn=True)


def _is_a_change(checkout: Checkout) -> bool:
    """A merge, or an earlier change replayed on new commits, can need no edit."""
    return bool(checkout.merges) or (checkout.commit != checkout.parent and not checkout.detour)


async def _refuse_broken_recipe(context: Context, edits: Edits) -> None:
    """It is read only once it is merged, which is too late to hear of a mistake."""
    git = context.bench.workspace.git
    if await git("diff-tree", "-r", "--name-only", edits.base, edits.tree, "--", REPOSITORY_FILE):
        files = await trees.read_files(git, edits.tree, await trees.blobs_of(git, edits.tree), [REPOSITORY_FILE])
        repository_settings(files)
        if problem := files.problems.get(REPOSITORY_FILE):
            raise Refusal(problem)


async def _prove(context: Context, edits: Edits) -> Proof:
    bench, checkout = context.bench, context.ticket.checkout
    assert checkout and context.before_checks
    baselines = Baselines(context.kit.data_dir)
    return await Prover(bench.setup, bench.workspace, checkout, bench.egress, baselines, context.before_checks).prove(
        edits
    )


def _returned(proof: Proof, number: int) -> Outcome:
    then = "Mend it, and propose again." if number < MAX_RETURNS else "If it fails again, a person is shown that."
    news = f"Not proposed: its checks failed ({number} of {MAX_RETURNS}). {then}"
    found = "\n".join([proof.evidence.reason or "", *proof.evidence.notes, "", printable(proof.log)])
    record = partial(audit.record, actor=audit.WORKER, action=_RETURNED, why=proof.evidence.reason)
    return Outcome(f"{news}\n{quoted('data', found, source='checks')}", failed=True, effect=record)


def _summary(evidence: Evidence) -> str:
    details = " ".join(filter(None, (evidence.reason, *evidence.notes)))
    return f"Signalbox's checks: {evidence.status.replace('_', ' ')}. {details}".strip()
