"""Model calls that have failed in a row. One that succeeds leaves a usage row, which ends the outage."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from adapters.redaction import redact
from tickets.attention_tables import ModelOutage
from tickets.database import insert_new
from tickets.schema import ModelCall

_HAS_ENDED = exists().where(ModelCall.purpose == ModelOutage.purpose, ModelCall.id > ModelOutage.last_call)


def note_failure(db: Session, purpose: str, error: str) -> None:
    db.execute(insert_new(db, ModelOutage).values(purpose=purpose, failures=0, error="", last_call=0))
    outage = db.get_one(ModelOutage, purpose, with_for_update=True, populate_existing=True)
    outage.failures = outage.failures + 1 if outage in lasting(db) else 1
    outage.error = redact(error)
    outage.last_call = db.scalar(select(ModelCall.id).order_by(ModelCall.id.desc()).limit(1)) or 0


def lasting(db: Session) -> list[ModelOutage]:
    return list(db.scalars(select(ModelOutage).where(~_HAS_ENDED).order_by(ModelOutage.purpose)))
