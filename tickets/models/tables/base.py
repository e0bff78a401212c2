"""What every table is built from."""

import secrets
from datetime import datetime
from typing import Annotated

from sqlalchemy import BigInteger, ForeignKey, MetaData
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from adapters import clock
from tickets.models.columns import AnyText, Moment, RowId

Id = Annotated[int, mapped_column(RowId, primary_key=True)]
TicketId = Annotated[int, mapped_column(RowId, ForeignKey("tickets.id"), index=True)]
Now = Annotated[datetime, mapped_column(default=lambda: clock.now())]
Count = Annotated[int, mapped_column(default=0)]
Amount = Annotated[float, mapped_column(default=0.0)]
Flag = Annotated[bool, mapped_column(default=False)]
Nonce = Annotated[str, mapped_column(default=lambda: secrets.token_hex(12))]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {str: AnyText, datetime: Moment, int: BigInteger}  # noqa: RUF012


class Leased(Base):
    """A row that one process at a time works on."""

    __abstract__ = True

    id: Mapped[Id] = mapped_column(sort_order=-1)
    due_at: Mapped[Now]
    epoch: Mapped[Count]
    lease_until: Mapped[datetime | None]
    attempts: Mapped[Count]  # raised by every claim, so that crashes count as well as errors
