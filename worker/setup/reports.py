"""Tells the model, the audit trail and the thread how set-up went."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import structlog
from sqlalchemy.orm import Session

from adapters.text import first_few, one_line
from rules.events import Exposure
from rules.scope import Scope
from tickets.approval import setups
from tickets.approval.setups import Network
from tickets.core import audit, mandates
from tickets.delivery import outbox
from tickets.models.tables import Ticket
from tickets.queue import leases
from tickets.queue.leases import Lease
from tickets.runs.quoting import quoted
from worker import files
from worker.dependencies import WorkerDeps
from worker.files import FileRefused
from worker.network.privacy import why_private
from worker.setup.builder import FAILED, REWRITTEN
from worker.setup.recipe import Recipe
from worker.setup.resolver import CONFIG, REPOSITORY_FILE
from worker.setup.sync import Attempt

log = structlog.get_logger()

LOG_FILE = "setup.log"
_FAILED = "setup.failed"
_MODEL_CHARS, _AUDIT_CHARS, _THREAD_CHARS = 2_000, 8_000, 1_200
_COMMAND_CHARS, _FALLBACK_CHARS = 120, 350
_EVIDENCE = "Signalbox runs them on each proposed change, tries your new tests on the base, and posts the results."
_OWN_RECIPE = (
    f"If the recipe is wrong, you can propose {REPOSITORY_FILE}, with `setup` and `check` (lists of commands), `env` "
    "or `image`. It applies once it is merged."
)


@dataclass(frozen=True)
class LedgerJournal:
    deps: WorkerDeps
    lease: Lease[Ticket]

    async def record(self, attempt: Attempt) -> None:
        await self.deps.ledger.write(self.record_setup, attempt)

    async def network_for(self, key: str) -> Network:
        return await self.deps.ledger.read(self._network_for, key)

    def record_setup(self, db: Session, attempt: Attempt) -> None:
        ticket, failure = leases.hold(db, self.lease), attempt.failure
        if failure is None:
            action, notes = "setup.reused" if attempt.was_cached else "setup.ran", " ".join(attempt.manifest.notes)
            seconds = f"{attempt.seconds:.1f}"
            audit.record(db, ticket, audit.WORKER, action, key=attempt.key[:12], seconds=seconds, notes=notes)
            return
        if attempt.request:
            setups.request(db, ticket, attempt.request, self.deps.timing)
            return
        log.warning(_FAILED, ticket=ticket.name, why=str(failure))
        is_first = audit.latest(db, ticket.id, _FAILED) is None
        audit.record(db, ticket, audit.WORKER, _FAILED, why=failure, log=tail(failure.log, _AUDIT_CHARS))
        # The log of the ticket's own lock files could hold a model's text, and only the model can fix those.
        if is_first and attempt.is_of_base and mandates.governing(db, ticket.id).scope is not Scope.ANSWER:
            outbox.notify(db, ticket, _notice(ticket, attempt))

    def _network_for(self, db: Session, key: str) -> Network:
        ticket = db.get_one(Ticket, self.lease.id)
        if not ticket.read_outsider:
            return Network.OPEN
        is_private = why_private(db, ticket.id, self.deps.config.web)
        return setups.decision(db, ticket.id, key) if is_private else Network.ANONYMOUS


def describe_recipe(recipe: Recipe) -> str:
    """For the model's system prompt."""
    parts = [one_line(" ".join(recipe.problems), 600)]
    if recipe.setup:
        parts.append(
            "Dependencies (perhaps no linter) are on PATH, and import the checkout. To add one, edit the manifest."
        )
    if recipe.check:
        commands = one_line(", ".join(f"`{command}`" for command in recipe.check), 600)
        parts.append(f"Its checks: {commands}. {_EVIDENCE}")
    return " ".join(filter(None, parts))


def for_model(attempt: Attempt, recipe: Recipe, scratch: Path) -> str:
    failure = attempt.failure
    if failure is None:
        news = " ".join(_how_it_went(attempt, recipe)) + _saved(attempt.manifest.log, scratch)
        before = attempt.manifest.log.rpartition(f"\n{FAILED}")[0]
        return f"{news}\n{quoted('data', tail(before, _FALLBACK_CHARS), what='how it failed')}" if before else news
    if attempt.request:
        return f"Set-up has not run: {failure}. The request is posted, and you will be told what is decided."
    news = f"Set-up failed: {failure}. Dependencies may be missing or old. It runs again when a lock file changes."
    if attempt.is_of_base and failure.log and recipe.origins.get("setup") != CONFIG:
        news += f" {_OWN_RECIPE}"
    if not failure.log:
        return news
    return f"{news}{_saved(failure.log, scratch)}\n{quoted('data', tail(failure.log, _MODEL_CHARS), source='set-up')}"


def _saved(text: str, scratch: Path) -> str:
    with suppress(FileRefused):
        if text:
            files.write(scratch, LOG_FILE, text.encode())
            return f" Its log is $SCRATCH/{LOG_FILE}."
    return ""


def _how_it_went(attempt: Attempt, recipe: Recipe) -> list[str]:
    commands = " ".join("; ".join(step.command for step in recipe.setup).split())
    # The log has them all, and a detected recipe can run to a page.
    parts = [f"Set-up has run (`{commands}`)." if 0 < len(commands) <= _COMMAND_CHARS else "Set-up has run."]
    if recipe.tools:
        parts.append(f"Tools: {one_line(', '.join(recipe.tools), 200)}.")
    if attempt.added:
        parts.append(f"It added {first_few(attempt.added, 3)}, which changes leave out.")
    if attempt.manifest.notes:
        parts.append(one_line(" ".join(attempt.manifest.notes), 800))
    if attempt.manifest.notes and attempt.is_of_base:
        parts.append(_OWN_RECIPE)
    if attempt.manifest.rewritten:
        names = one_line(", ".join(f"$SCRATCH/{REWRITTEN}/{path}" for path in attempt.manifest.rewritten), 400)
        parts.append(f"If you changed dependencies, copy the updated lock files into the checkout: {names}.")
    return parts


def tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    end = text[-limit:]
    return "…\n" + (end.partition("\n")[2] or end)


def _notice(ticket: Ticket, attempt: Attempt) -> str:
    failure = attempt.failure
    assert failure
    rest = f"I am carrying on, but may be unable to build or test. `signalbox show {ticket.name}` has the details."
    # A sandbox's error names the operator's machine, and a log its mirror, or private packages.
    is_private = attempt.egress is not None and attempt.egress.has_private_registries
    if not failure.log or (is_private and ticket.exposure is Exposure.PUBLIC):
        return f"Set-up failed. {rest}"
    shown = tail(failure.log, _THREAD_CHARS).replace("```", "'''")
    return f"Set-up failed: {failure}. {rest}\n\n```text\n{shown}\n```"
