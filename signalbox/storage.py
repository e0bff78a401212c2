"""Opening the data folder and the ledger."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import DBAPIError

import migrations
from adapters.redaction import register_secret
from signalbox import moving
from signalbox.config import Config
from signalbox.problem import Problem
from tickets import database
from tickets.ledger import Ledger, unavailable


def has_ledger(config: Config) -> bool:
    return config.database_url is not None or config.ledger_file.exists()


def create_data_dir(config: Config) -> None:
    try:
        if not config.data_dir.exists():
            config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            (config.data_dir / ".gitignore").write_text("*\n")  # it often lies inside somebody's repository
    except OSError as error:
        raise Problem(f"cannot create {config.data_dir}: {error.strerror}; set data_dir to a writable folder") from None


def connect_ledger(config: Config) -> Ledger:
    if config.sqlite_file:
        moving.refuse_retired(config.sqlite_file)
    url = (
        make_url(config.database_url) if config.database_url else URL.create("sqlite", database=str(config.ledger_file))
    )
    register_secret(url.password)
    return Ledger(database.connect(url))


@contextmanager
def open_ledger(config: Config, *, require: Callable[[Connection], None] | None = None) -> Iterator[Ledger]:
    """Creates and migrates whatever is missing. That cannot be undone, so `require` may refuse the ledger first."""
    create_data_dir(config)
    ledger = connect_ledger(config)
    try:
        try:
            if require:
                with ledger.engine.connect() as connection:
                    require(connection)
            migrations.upgrade(ledger.engine)
        except DBAPIError as error:
            where = "database_url" if config.database_url else config.ledger_file
            raise Problem(f"{unavailable(error)}; check {where}") from None
        except migrations.NewerSchema as error:
            raise Problem(str(error)) from None
        if config.sqlite_file:
            moving.refuse_retired(config.sqlite_file)  # again, now that a move would find the file open
        yield ledger
    finally:
        ledger.close()
