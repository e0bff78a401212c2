"""Shown once the checkout is writable. It runs the checks first.

`include` names files to take although they are ignored, litter or look damaged.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated

from pydantic import Field, StringConstraints
from sqlalchemy.orm import Session

from adapters.text import one_line, printable, storable
from rules.scope import Scope
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.records import Checkout, Evidence, EvidenceStatus
from tickets.models.tables import Ticket
from tickets.runs import inbox, snapshots
from tickets.runs.quoting import quoted
from tickets.runs.snapshots import Edits
from worker import files
from worker.evidence.baselines import Baselines
from worker.evidence.collector import CollectedEvidence, EvidenceCollector
from worker.files import FileRefused
from worker.setup import git_trees
from worker.setup.builder import REWRITTEN
from worker.setup.lock_files import LockFiles
from worker.setup.resolver import REPOSITORY_FILE, repository_settings
from worker.tools.base import Tool, ToolContext
from worker.tools.outcome import Outcome
from worker.workspace.corruption import corruption_in
from worker.workspace.installed import Installed
from worker.workspace.new_files import named

MAX_RETURNS = 3
"""Changes: the times that a failing change goes back to the worker before a person sees it."""
_TITLE_CHARS = 200
_MAX_PROBLEMS = 5
_MEND = "`git show HEAD:PATH` has a file as it was. If one is as you mean it, name it in `include`."
_RETURNED = "checks.returned"
_OVERTAKEN = "The change was not proposed, because a message arrived while its checks ran. Read it, then propose again."


class ProposeChange(Tool):
    """Propose all edits as one commit. `title` and `body` are also the whole pull request's. Ends your turn."""

    name = "propose_change"
    is_for_lead = True
    argument_aliases = ("body: description",)
    needs = Scope.CHANGE
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=_TITLE_CHARS)]
    body: str = Field(max_length=8_000)
    include: list[str] = Field([], max_length=200, description="files to commit though ignored")

    @classmethod
    def is_usable(cls, context: ToolContext) -> bool:
        return context.environment.writable

    async def run(self, context: ToolContext) -> Outcome:
        context.require_writable()
        workspace, new_files = context.environment.workspace, context.environment.workspace.edits.new_files
        await context.environment.close()
        include = {files.real_path(workspace.files, path) for path in self.include}
        earlier = new_files.recorded("included")
        try:
            await new_files.include(include)
            edits = await _sound_edits(context, include)
        except FileRefused:  # or a folder that is too large would be in every later change
            new_files.record("included", earlier, anew=True)
            raise
        collected = await _collect_evidence(context, edits)
        new_files.record("by_checks", collected.litter)
        if collected.litter and await workspace.edits.tree() != edits.tree:
            edits = await _sound_edits(context, include)
            collected = await _collect_evidence(context, edits)
        left_out = await new_files.left_out()
        evidence = collected.evidence
        if collected.awaits_approval:
            return Outcome(f"Not proposed. {evidence.reason} Propose it again once that is decided.", ends_turn=True)
        if evidence.status is EvidenceStatus.FAILED:
            returns = await context.deps.ledger.read(audit.count_since, context.ticket.id, _RETURNED, "change.proposed")
            if returns < MAX_RETURNS:
                return _returned(collected, returns + 1, left_out)

        title, body = one_line(storable(self.title), _TITLE_CHARS), storable(self.body.strip())

        def propose(db: Session, ticket: Ticket) -> None:
            # Checks can take minutes, and a waived gate would push the change before "wait, don't" was read.
            if evidence.base and any(each.wakes and each.amends for each in inbox.unread(db, ticket.id)):
                raise Refusal(_OVERTAKEN)
            snapshots.propose(db, ticket, edits, title, body, evidence)

        news = f"The change is proposed, not yet pushed. You will be told more. {_summary(evidence)} {left_out}"
        return Outcome(news.strip(), effect=propose, ends_turn=True)


async def _sound_edits(context: ToolContext, include: Collection[str]) -> Edits:
    workspace = context.environment.workspace
    edits = await context.environment.proposal()
    if edits.bundle is None and not (context.ticket.checkout and _is_a_change(context.ticket.checkout)):
        left_out = await workspace.edits.new_files.left_out()
        raise Refusal(f"Nothing in the checkout has changed, so there is nothing to propose. {left_out}".strip())
    await _refuse_broken_recipe(context, edits)
    changed = await workspace.edits.paths(edits)
    exempt = {path for path in changed if path in include or path.startswith(tuple(f"{each}/" for each in include))}
    problems = await corruption_in(workspace.git, edits.base, edits.tree, workspace.masks, exempt)
    problems |= {path: why for path, why in (await _stale_lock_files(context, changed)).items() if path not in include}
    if problems:
        listed = [f"{named([path])}: {why}" for path, why in list(problems.items())[:_MAX_PROBLEMS]]
        more = [f"Also {named(list(problems)[_MAX_PROBLEMS:])}."] if len(problems) > _MAX_PROBLEMS else []
        raise Refusal("\n".join(["Not proposed.", *listed, *more, _MEND]))
    return edits


async def _stale_lock_files(context: ToolContext, changed: Sequence[str]) -> dict[str, str]:
    """Those that set-up has to rewrite to fit the change's manifests."""
    environment, stale = context.environment, {}
    if not LockFiles(environment.setup.recipe).among(dict.fromkeys(changed, "")):
        return {}
    await environment.set_up()
    for path in Installed.read(environment.workspace.git_dir).rewritten:
        with suppress(FileRefused):
            fresh = files.read(environment.workspace.scratch, f"{REWRITTEN}/{path}", limit=git_trees.MAX_FILE_BYTES)
            if fresh != files.read(environment.workspace.files, path, limit=git_trees.MAX_FILE_BYTES):
                stale[path] = f"It does not fit the manifest. Copy $SCRATCH/{REWRITTEN}/{path} over it."
    return stale


def _is_a_change(checkout: Checkout) -> bool:
    """A merge, or an earlier change replayed on new commits, can need no edit."""
    return bool(checkout.merges) or (checkout.commit != checkout.parent and not checkout.detour)


async def _refuse_broken_recipe(context: ToolContext, edits: Edits) -> None:
    """It is read only once it is merged, which is too late to hear of a mistake."""
    git = context.environment.workspace.git
    if await git("diff-tree", "-r", "--name-only", edits.base, edits.tree, "--", REPOSITORY_FILE):
        read = await git_trees.read_files(git, edits.tree, await git_trees.blobs_of(git, edits.tree), [REPOSITORY_FILE])
        repository_settings(read)
        if problem := read.problems.get(REPOSITORY_FILE):
            raise Refusal(problem)


async def _collect_evidence(context: ToolContext, edits: Edits) -> CollectedEvidence:
    environment, checkout = context.environment, context.ticket.checkout
    assert checkout and context.before_checks
    baselines = Baselines(context.deps.data_dir)
    return await EvidenceCollector(
        environment.setup, environment.workspace, checkout, environment.egress, baselines, context.before_checks
    ).collect(edits)


def _returned(collected: CollectedEvidence, number: int, left_out: str) -> Outcome:
    then = "Mend it, and propose again." if number < MAX_RETURNS else "If it fails again, a person is shown that."
    news = f"Not proposed: its checks failed ({number} of {MAX_RETURNS}). {then} {left_out}".strip()
    found = "\n".join([collected.evidence.reason or "", *collected.evidence.notes, "", printable(collected.log)])
    record = partial(audit.record, actor=audit.WORKER, action=_RETURNED, why=collected.evidence.reason)
    return Outcome(f"{news}\n{quoted('data', found, source='checks')}", failed=True, effect=record)


def _summary(evidence: Evidence) -> str:
    details = " ".join(filter(None, (evidence.reason, *evidence.notes)))
    return f"Signalbox's checks: {evidence.status.replace('_', ' ')}. {details}".strip()
