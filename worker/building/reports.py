"""Tells the model, the audit trail and the thread how set-up went."""

from contextlib import suppress
from pathlib import Path

import structlog
from sqlalchemy.orm import Session

from adapters.text import one_line
from rules.events import Exposure
from rules.scope import Scope
from tickets import audit, leases, mandates, outbox
from tickets.leases import Lease
from tickets.quoting import quoted
from tickets.schema import Ticket
from worker import files
from worker.building.settings import BuildSettings
from worker.building.setup import Attempt
from worker.files import FileRefused

log = structlog.get_logger()

_LOG_FILE = "setup.log"
_FAILED = "setup.failed"
_MODEL_CHARS, _AUDIT_CHARS, _THREAD_CHARS = 2_000, 8_000, 1_200


def for_model(attempt: Attempt, settings: BuildSettings, scratch: Path) -> str:
    failure = attempt.failure
    if failure is None:
        added = f" It added {one_line(', '.join(attempt.added), 300)}, which no change can include."
        return f"Set-up has run (`{one_line('; '.join(settings.setup), 300)}`).{added if attempt.added else ''}"
    news = f"Set-up failed: {failure}. Dependencies may be missing or old. It runs again when a lock file changes."
    if not failure.log:
        return news
    with suppress(FileRefused):
        files.write(scratch, _LOG_FILE, failure.log.encode())
        news += f" Its whole log is $SCRATCH/{_LOG_FILE}."
    return f"{news}\n{quoted('data', tail(failure.log, _MODEL_CHARS), source='set-up')}"


def record_setup(db: Session, lease: Lease[Ticket], attempt: Attempt, settings: BuildSettings) -> None:
    ticket, failure = leases.hold(db, lease), attempt.failure
    if failure is None:
        action = "setup.reused" if attempt.was_cached else "setup.ran"
        audit.record(db, ticket, audit.WORKER, action, key=attempt.key[:12], seconds=f"{attempt.seconds:.1f}")
        return
    log.warning(_FAILED, ticket=ticket.name, why=str(failure))
    is_first = all(entry.action != _FAILED for entry in audit.trail(db, ticket.id))
    audit.record(db, ticket, audit.WORKER, _FAILED, why=failure, log=tail(failure.log, _AUDIT_CHARS))
    # The log of the ticket's own lock files could hold a model's text, and only the model can mend those.
    if is_first and attempt.is_of_base and mandates.governing(db, ticket.id).scope is not Scope.ANSWER:
        outbox.notify(db, ticket, _notice(ticket, attempt, settings))


def tail(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    end = text[-limit:]
    return "…\n" + (end.partition("\n")[2] or end)


def _notice(ticket: Ticket, attempt: Attempt, settings: BuildSettings) -> str:
    failure = attempt.failure
    assert failure
    rest = f"I am carrying on, but may be unable to build or test. `signalbox show {ticket.name}` has the details."
    # A sandbox's error names the operator's machine, and a log can name private packages.
    if not failure.log or (settings.registries and ticket.exposure is Exposure.PUBLIC):
        return f"Set-up failed. {rest}"
    shown = tail(failure.log, _THREAD_CHARS).replace("```", "'''")
    return f"Set-up failed: {failure}. {rest}\n\n```text\n{shown}\n```"
