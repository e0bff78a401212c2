"""Trees that travel through the ledger as git bundles: proposed changes, and a workspace's last state."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from adapters import clock
from rules.scope import GateName
from tickets import audit, errands, gates, mandates
from tickets.schema import Change, Snapshot, Ticket
from tickets.states import ErrandKind


@dataclass(frozen=True)
class Edits:
    base: str
    tree: str
    bundle: bytes | None  # none if the tree is the base's own


def save(db: Session, ticket: Ticket, edits: Edits) -> None:
    stored = db.get(Snapshot, ticket.id)
    if stored is None or (stored.base, stored.tree) != (edits.base, edits.tree):
        db.merge(
            Snapshot(
                ticket_id=ticket.id,
                base=edits.base,
                tree=edits.tree,
                bundle=edits.bundle,
                taken_at=clock.now(),
            )
        )


def load(db: Session, ticket_id: int) -> Edits | None:
    stored = db.get(Snapshot, ticket_id)
    return Edits(stored.base, stored.tree, stored.bundle) if stored else None


def propose(db: Session, ticket: Ticket, edits: Edits, title: str, body: str) -> None:
    """Hands a tree to the router, which builds the commit and the diff by itself."""
    gates.require_reachable(db, mandates.governing(db, ticket.id), GateName.CHANGE)
    gates.supersede(db, ticket, GateName.CHANGE.and_later, "a new change was proposed")
    errands.drop(db, ticket.id, ErrandKind.REVIEW_DEPLOY)
    bundle = edits.bundle or b""  # a merge can need no edit
    change = Change(ticket_id=ticket.id, base=edits.base, tree=edits.tree, bundle=bundle, title=title, body=body)
    db.add(change)
    db.flush()
    audit.record(db, ticket, audit.WORKER, "change.proposed", title=title, tree=edits.tree)
    errands.ask(db, ticket, ErrandKind.REVIEW_CHANGE, change.id)
