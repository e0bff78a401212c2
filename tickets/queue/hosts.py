"""The worker hosts, as each last described itself. Every change to the table needs a new revision."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from adapters import clock
from adapters.redaction import redact
from tickets.models.tables import Base, ModelOutage

REDIS_ALARM = "redis"
_FORGOTTEN_AFTER_SECONDS = 86_400


class Host(Base):
    __tablename__ = "hosts"

    name: Mapped[str] = mapped_column(primary_key=True)  # of its disk, so it outlasts a restart
    slots: Mapped[int]
    alive_until: Mapped[datetime]
    trouble: Mapped[str | None]  # why it takes no work


def beat(db: Session, name: str, slots: int, seconds: float, trouble: str | None = None) -> None:
    db.merge(Host(name=name, slots=slots, alive_until=clock.after(seconds), trouble=trouble and redact(trouble)))


def leave(db: Session, name: str) -> None:
    """Its tickets may move at once. Hosts that vanished long ago are forgotten with it."""
    db.execute(delete(Host).where((Host.name == name) | (Host.alive_until < clock.after(-_FORGOTTEN_AFTER_SECONDS))))


def alive(db: Session) -> Sequence[Host]:
    return db.scalars(select(Host).where(Host.alive_until > clock.now()).order_by(Host.name)).all()


def slots(db: Session) -> dict[str, int]:
    """Of each host that takes work. One whose model fails, while another's does not, gets only a probe now and then."""
    working = {host.name: host.slots for host in alive(db) if not host.trouble}
    failing = _next_probes(db)
    if not working.keys() - failing:
        return working
    # First, since the first of equals is chosen.
    probing = {name: working[name] for name, at in failing.items() if name in working and at <= clock.now()}
    return probing | {name: count for name, count in working.items() if name not in failing}


def reaching_the_model(db: Session) -> set[str]:
    return {host.name for host in alive(db) if not host.trouble} - _next_probes(db).keys()


def _next_probes(db: Session) -> dict[str, datetime]:
    outages = db.execute(select(ModelOutage.host, ModelOutage.probe_at).order_by(ModelOutage.probe_at))
    return {host: at for host, at in outages if host and at}
