"""Tokens, sign-in links and sessions of the console."""

from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy.orm import Mapped, mapped_column

from adapters import clock
from tickets.models.columns import Choice
from tickets.models.tables.base import Base, Flag, Id, Now

_NOTE_USE_EVERY = timedelta(hours=1)


class TokenKind(StrEnum):
    TOKEN = "token"
    LINK = "link"  # good for one sign-in
    SESSION = "session"  # a browser's cookie


class Token(Base):
    __tablename__ = "tokens"

    id: Mapped[Id]
    kind: Mapped[TokenKind] = mapped_column(Choice(TokenKind))
    name: Mapped[str]  # a session has that of the token it came from, and is revoked with it
    person: Mapped[str | None]  # under [people]; none for the operator
    is_read_only: Mapped[Flag]
    sha256: Mapped[str] = mapped_column(unique=True)
    created_at: Mapped[Now]
    expires_at: Mapped[datetime | None]
    used_at: Mapped[datetime | None]

    @property
    def use_is_news(self) -> bool:
        return self.used_at is None or clock.now() - self.used_at > _NOTE_USE_EVERY
