"""Opening the data folder and the ledger."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, Engine, make_url, text
from sqlalchemy.exc import DBAPIError

import migrations
from adapters.disk import Reserve
from adapters.redaction import register_secret
from signalbox.config.model import Config
from signalbox.errors import Problem
from signalbox.storage import moving
from tickets.db import database
from tickets.db.ledger import Ledger, unavailable
from tickets.queue import clocks

# For another command of this release to finish, or another daemon that is starting too.
_PATIENCE_SECONDS = 2
# Signalbox gives its connections no name. People's tools, such as psql, do.
_OTHER_CONNECTIONS = text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usename = session_user "
    "AND backend_type = 'client backend' AND application_name = '' AND pid <> pg_backend_pid()"
)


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
    if reserve := Reserve(config.sqlite_file.parent) if config.sqlite_file else None:
        reserve.release_for_opening()
    return Ledger(database.connect(url), reserve)


@contextmanager
def open_ledger(
    config: Config, *, require: Callable[[Connection], None] | None = None, is_rolling: bool = False
) -> Iterator[Ledger]:
    """Creates and migrates whatever is missing. That cannot be undone, so `require` may refuse the ledger first.

    `is_rolling` migrates under older processes too, as when routers are replaced one at a time.
    """
    create_data_dir(config)
    ledger = connect_ledger(config)
    try:
        with explaining_failures(config):
            if require:
                with ledger.engine.connect() as connection:
                    require(connection)
            if not is_rolling:
                _refuse_upgrade_in_use(config, ledger.engine)
            migrations.upgrade(ledger.engine)
        if config.sqlite_file:
            moving.refuse_retired(config.sqlite_file)  # again, now that a move would find the file open
        ledger.query(clocks.follow)
        yield ledger
    finally:
        ledger.close()


@contextmanager
def explaining_failures(config: Config) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        where = "database_url" if config.database_url else config.ledger_file
        raise Problem(f"{unavailable(error)}; check {where}") from None
    except migrations.NewerSchema as error:
        raise Problem(str(error)) from None


def is_older(engine: Engine) -> bool:
    """Whether an earlier release wrote it."""
    with engine.execution_options(reading=True).connect() as connection:
        return migrations.revision_of(connection) in migrations.known_revisions() - {migrations.newest_revision()}


def _refuse_upgrade_in_use(config: Config, engine: Engine) -> None:
    """A daemon of the earlier release could not start again on the upgraded ledger."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while is_older(engine) and _is_open_elsewhere(config, engine):
        if time.monotonic() > deadline:
            raise Problem(
                "the ledger is from an earlier Signalbox, and another process, probably its daemon, has it open, "
                "so nothing was changed. Use that release's command, or stop the daemon and start it with this release"
            )
        engine.dispose()
        time.sleep(random.uniform(0.05, 0.25))  # or two that wait would go on finding each other


def _is_open_elsewhere(config: Config, engine: Engine) -> bool:
    if config.sqlite_file:
        engine.dispose()
        return moving.is_open(config.sqlite_file) is True
    with engine.connect() as connection:
        return bool(connection.scalar(_OTHER_CONNECTIONS))
