"""Column types that behave alike on SQLite and PostgreSQL."""

import zlib
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Integer, LargeBinary, Text, TypeDecorator

from adapters.text import storable

# SQLite numbers rows by itself only in a column of exactly type INTEGER, which there has 64 bits.
RowId = BigInteger().with_variant(Integer(), "sqlite")


class AnyText(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else storable(value)


class Compressed(TypeDecorator[bytes]):
    """Bytes without the mark are not compressed. A migration would have to rewrite most of a ledger to change that."""

    impl = LargeBinary
    cache_ok = True
    _MARK = b"\0z"

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        # The fastest level, because a webhook's answer waits for this.
        return None if value is None else self._MARK + zlib.compress(value, 1)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        if value and value.startswith(self._MARK):
            with suppress(zlib.error):
                return zlib.decompress(value[len(self._MARK) :])
        return value


class Moment(TypeDecorator[datetime]):
    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Choice(TypeDecorator[StrEnum]):
    """An enum stored by value, with no constraint that a new member would need a migration for."""

    impl = Text
    cache_ok = True

    def __init__(self, choices: type[StrEnum]) -> None:
        super().__init__()
        self.choices = choices

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return None if value is None else self.choices(value)


class Record(TypeDecorator[Any]):
    """An immutable value, validated by pydantic and stored as JSON."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self._adapter = TypeAdapter(shape)
        self.shape = repr(shape)  # SQLAlchemy keys its statement cache on this, so it must be hashable

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.dump_python(value, mode="json")

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(value)
