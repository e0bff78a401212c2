"""Sums of what model calls have cost. An unknown price is never counted as zero."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from adapters.text import counted
from tickets.core.visibility import EVERYTHING, Visibility
from tickets.models.tables import ModelCall, Ticket


@dataclass(frozen=True)
class Spend:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    priced_calls: int = 0
    known_usd: float = 0  # of the priced calls alone

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def unpriced_calls(self) -> int:
        return self.calls - self.priced_calls

    @property
    def usd(self) -> float | None:
        """None if any call's price is unknown."""
        return None if self.unpriced_calls else round(self.known_usd, 6)

    @property
    def money(self) -> str:
        if not self.unpriced_calls:
            return dollars(self.known_usd)
        rest = f"{counted(self.unpriced_calls, 'call')} at an unknown price"
        return f"{dollars(self.known_usd)}, and {rest}" if self.priced_calls else "price unknown"

    def report(self) -> dict[str, int | float | None]:
        names = ("calls", "input_tokens", "output_tokens", "cached_tokens", "usd", "unpriced_calls")
        return {name: getattr(self, name) for name in names} | {"known_usd": round(self.known_usd, 6)}


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.01 or not usd else f"${usd:.4f}" if usd >= 0.0001 else "under $0.0001"


def of_ticket(db: Session, ticket_id: int) -> Spend:
    return _spend(*db.execute(_sums().where(ModelCall.ticket_id == ticket_id)).one())


def by_purpose(db: Session, ticket_id: int) -> dict[str, Spend]:
    return _grouped(db, ModelCall.purpose, ModelCall.ticket_id == ticket_id)


def ever(db: Session) -> Spend:
    return _spend(*db.execute(_sums()).one())


def since(db: Session, moment: datetime, visibility: Visibility = EVERYTHING) -> Spend:
    return _spend(*db.execute(_sums().where(*_within(moment, visibility))).one())


def by_day(db: Session, moment: datetime, visibility: Visibility = EVERYTHING) -> dict[date, Spend]:
    """By day in UTC. Days without a call are left out."""
    days = _grouped(db, func.date(ModelCall.created_at), *_within(moment, visibility))
    return {date.fromisoformat(str(day)): spend for day, spend in days.items()}


def by_repo(db: Session, moment: datetime, visibility: Visibility = EVERYTHING) -> dict[str | None, Spend]:
    return _grouped(db, ModelCall.repo, *_within(moment, visibility))


def _within(moment: datetime, visibility: Visibility) -> list[ColumnElement[bool]]:
    seen = [] if visibility == EVERYTHING else [ModelCall.ticket_id.in_(select(Ticket.id).where(visibility.tickets))]
    return [ModelCall.created_at >= moment, *seen]


def _grouped(db: Session, key: Any, *conditions: ColumnElement[bool]) -> dict[Any, Spend]:
    rows = db.execute(_sums().add_columns(key).where(*conditions).group_by(key).order_by(key))
    return {row[-1]: _spend(*row[:-1]) for row in rows}


def _sums() -> Select[*tuple[Any, ...]]:
    tokens = (ModelCall.input_tokens, ModelCall.output_tokens, ModelCall.cached_tokens)
    return select(func.count(), *map(func.sum, tokens), func.count(ModelCall.usd), func.sum(ModelCall.usd))


def _spend(*sums: Any) -> Spend:
    calls, sent, received, cached, priced = (int(each or 0) for each in sums[:-1])
    return Spend(calls, sent, received, cached, priced, sums[-1] or 0.0)
