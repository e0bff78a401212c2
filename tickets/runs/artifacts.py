"""Files that a worker makes for its requester."""

import hashlib
from collections.abc import Sequence
from itertools import count
from pathlib import PurePosixPath

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from adapters.redaction import redact
from adapters.text import decoded
from tickets.core import audit
from tickets.db.ledger import Refusal
from tickets.models.tables import Artifact, Ticket

MAX_BYTES = 20_000_000
"""Attachments: one file."""
MAX_TICKET_BYTES = 100_000_000
"""Attachments: all of a ticket's files together."""
MAX_COUNT = 20
"""Attachments: the number of a ticket's files."""
_MAX_STEM_BYTES = 120
_MAX_SUFFIX_CHARS = 16


def as_text(content: bytes) -> str | None:
    """None for a binary file."""
    try:
        text = decoded(content, "strict")
    except UnicodeDecodeError:
        return None
    return None if "\0" in text or text.startswith("%PDF-") else text


def without_credentials(content: bytes) -> bytes:
    if (text := as_text(content)) is not None:
        return content if (clean := redact(text)) == text else clean.encode()
    if b"\0" in content or content.startswith(b"%PDF-"):
        return content
    return redact(content.decode("latin-1")).encode("latin-1")  # text in an older encoding, which stays as it is


def store(db: Session, ticket: Ticket, path: str, content: bytes) -> Artifact:
    """The same file again is the same artifact. A new version gets a name of its own, such as `report-2.md`."""
    earlier = {artifact.name.casefold(): artifact for artifact in of_ticket(db, ticket.id)}
    sha256, (stem, suffix) = hashlib.sha256(content).hexdigest(), _name_of(path)
    for version in count(1):
        name = f"{stem}-{version}{suffix}" if version > 1 else f"{stem}{suffix}"
        if (taken := earlier.get(name.casefold())) is None:
            break
        if taken.sha256 == sha256:
            return taken
    if len(earlier) >= MAX_COUNT:
        raise Refusal(f"A ticket holds at most {MAX_COUNT} files, and this one is full.")
    if len(content) + sum(artifact.size for artifact in earlier.values()) > MAX_TICKET_BYTES:
        raise Refusal(f"A ticket holds at most {MAX_TICKET_BYTES:,} bytes of files, and this would exceed that.")
    artifact = Artifact(ticket_id=ticket.id, name=name, size=len(content), sha256=sha256, content=content)
    db.add(artifact)
    db.flush()
    audit.record(db, ticket, audit.WORKER, "artifact.stored", name=name, bytes=len(content))
    return artifact


def of_ticket(db: Session, ticket_id: int) -> Sequence[Artifact]:
    """Without their contents."""
    return db.scalars(select(Artifact).where(Artifact.ticket_id == ticket_id).order_by(Artifact.id)).all()


def load(db: Session, artifact_id: int) -> Artifact:
    whole = select(Artifact).where(Artifact.id == artifact_id).options(undefer(Artifact.content))
    return db.scalars(whole).one()


def _name_of(path: str) -> tuple[str, str]:
    """One visible name, with no folder, that any file system has room for."""
    visible = "".join(each if each.isprintable() else "_" for each in redact(PurePosixPath(path).name)).strip()
    name = PurePosixPath(visible if visible.strip(".") else "file")
    stem, suffix = (name.stem, name.suffix) if len(name.suffix) <= _MAX_SUFFIX_CHARS else (name.name, "")
    return stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore"), suffix
