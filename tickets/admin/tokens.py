"""What gets someone into the console. Only hashes are stored: the secrets are random, so a fast hash is enough."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from adapters import clock
from tickets.db.database import lock_name
from tickets.db.ledger import Refusal
from tickets.models.records import OPERATOR
from tickets.models.tables import Token, TokenKind

LINK_MINUTES = 10
"""HTTP: the life of a sign-in link."""
SESSION_DAYS = 14
"""HTTP: the life of a console session."""
NO_GOOD = "That token or link is unknown, used, expired or revoked. `signalbox sign-in` prints a new link."
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)


def create(db: Session, name: str, person: str | None, *, is_read_only: bool = False, days: float | None = None) -> str:
    """Returns the secret, which nobody can see again."""
    if not _NAME.fullmatch(name):
        raise Refusal("A token's name has up to 64 letters, digits, dots, hyphens and underscores.")
    lock_name(db, "tokens")
    if name == OPERATOR.login:
        raise Refusal(f'The name "{name}" is that of the sign-in link; choose another.')
    if any(token.name == name for token in active(db)):
        raise Refusal(f'There is already a token "{name}"; choose another name, or revoke that one.')
    until = clock.after(days * 86_400) if days else None
    return _add(db, Token(kind=TokenKind.TOKEN, name=name, person=person, is_read_only=is_read_only, expires_at=until))


def create_link(db: Session) -> str:
    return _add(db, Token(kind=TokenKind.LINK, name=OPERATOR.login, expires_at=clock.after(LINK_MINUTES * 60)))


def link_to(console: str, secret: str) -> str:
    """A browser never sends the part after #, so no proxy can log it."""
    return f"{console}/sign-in#{secret}"


def sign_in(db: Session, secret: str) -> str:
    """Trades a token or a link for a session's secret."""
    lock_name(db, "tokens")  # or one link could be spent twice, and a session outlive its revoked token
    token = find(db, secret, TokenKind.TOKEN, TokenKind.LINK)
    if token is None:
        raise Refusal(NO_GOOD)
    until = clock.after(SESSION_DAYS * 86_400)
    if token.kind is TokenKind.LINK:
        db.delete(token)
    else:
        token.used_at, until = clock.now(), min(until, token.expires_at or until)
    rights = {"name": token.name, "person": token.person, "is_read_only": token.is_read_only}
    return _add(db, Token(kind=TokenKind.SESSION, expires_at=until, **rights))


def find(db: Session, secret: str, *kinds: TokenKind) -> Token | None:
    return db.scalar(select(Token).where(Token.sha256 == _hashed(secret), Token.kind.in_(kinds), _is_valid()))


def note_use(db: Session, token_id: int) -> None:
    if token := db.get(Token, token_id):
        token.used_at = clock.now()


def active(db: Session) -> Sequence[Token]:
    return db.scalars(select(Token).where(_is_valid()).order_by(Token.id)).all()


def report(db: Session) -> list[dict[str, Any]]:
    """One entry for each name."""
    by_name: dict[str, list[Token]] = {}
    for token in active(db):
        by_name.setdefault(token.name, []).append(token)
    return [
        {
            "name": first.name,
            "person": first.person,
            "read_only": first.is_read_only,
            "created_at": first.created_at.isoformat(),
            "expires_at": first.expires_at.isoformat() if first.expires_at else None,
            "used_at": max((each.used_at.isoformat() for each in family if each.used_at), default=None),
            "sessions": sum(each.kind is TokenKind.SESSION for each in family),
        }
        for family in by_name.values()
        for first in family[:1]
    ]


def sign_out(db: Session, session_id: int) -> None:
    db.execute(delete(Token).where(Token.id == session_id, Token.kind == TokenKind.SESSION))


def end_sessions(db: Session) -> None:
    db.execute(delete(Token).where(Token.kind != TokenKind.TOKEN))


def revoke(db: Session, name: str) -> None:
    lock_name(db, "tokens")
    if not any(token.name == name for token in active(db)):
        raise Refusal(f'There is no token "{name}"; `signalbox token list` shows them.')
    db.execute(delete(Token).where(Token.name == name))


def _is_valid() -> ColumnElement[bool]:
    return Token.expires_at.is_(None) | (Token.expires_at > clock.now())


def _add(db: Session, token: Token) -> str:
    db.execute(delete(Token).where(Token.expires_at <= clock.now()))
    secret = f"sbx_{secrets.token_hex(32)}"
    token.sha256 = _hashed(secret)
    db.add(token)
    return secret


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()
