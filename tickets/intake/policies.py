"""Every policy that has been in force, so that an old decision can be read by the rules of its day."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from rules.policy import Policy
from tickets.db.database import insert_new
from tickets.models.settings import Budgets
from tickets.models.tables import AdoptedPolicy


class _Kept(Policy, frozen=True):
    repos: tuple[str, ...]  # a config also names them in tables that are no part of the policy

    @property
    def known_repos(self) -> tuple[str, ...]:
        return self.repos


@dataclass(frozen=True)
class Adoption:
    """What some router took into force."""

    at: datetime
    policy: Policy | None  # none if it is not valid here
    budgets: Budgets | None  # none in a row from before schema 0010, until a router starts
    repos: dict[str, Any] | None  # the `[repos]` tables, likewise before 0012
    lacks_model: bool


def key_of(policy: Policy) -> str:
    return hashlib.sha256(" ".join((policy.hash, *policy.known_repos)).encode()).hexdigest()[:12]


def adopt(
    db: Session,
    policy: Policy,
    budgets: Budgets | None = None,
    repos: dict[str, Any] | None = None,
    *,
    lacks_model: bool = False,
) -> None:
    content = policy.model_dump(mode="json", include=set(Policy.model_fields)) | {"repos": policy.known_repos}
    key, now = key_of(policy), clock.now()
    if last := newest(db):  # this one is newer, even if the clock has gone back
        now = max(now, last.adopted_at + timedelta(microseconds=1))
    db.execute(insert_new(db, AdoptedPolicy).values(key=key, content=content, lacks_model=lacks_model, adopted_at=now))
    row = db.get_one(AdoptedPolicy, key)
    row.lacks_model, row.adopted_at, row.budgets, row.repos = lacks_model, now, budgets, repos


def newest(db: Session) -> AdoptedPolicy | None:
    return db.scalar(select(AdoptedPolicy).order_by(AdoptedPolicy.adopted_at.desc()).limit(1))


def last_adoption(db: Session, unless: Adoption | None = None) -> Adoption | None:
    """`unless` is the one that the caller has already, which spares a poll the parsing of the policy."""
    row = newest(db)
    if row is None or (unless and row.adopted_at == unless.at):
        return None
    return Adoption(row.adopted_at, load(db, row.key), row.budgets, row.repos, row.lacks_model)


def load(db: Session, key: str) -> Policy | None:
    """None if it was not kept, or is not valid here, as when this machine lacks one of its time zones."""
    row = db.get(AdoptedPolicy, key)
    try:
        return _Kept.model_validate(row.content) if row else None
    except ValidationError:
        return None
