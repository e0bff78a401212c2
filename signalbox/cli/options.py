"""What several commands share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signalbox.errors import Problem

if TYPE_CHECKING:
    from signalbox.config.model import Config
    from tickets.db.ledger import Ledger

ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", envvar="SIGNALBOX_CONFIG", help="The config (default: signalbox.toml)."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TicketName = Annotated[str, typer.Argument(metavar="TICKET", help="Such as T-1.")]


def number_of(name: str, prefix: str = "T") -> int:
    match = re.fullmatch(rf"(?:{prefix}-?)?([0-9]{{1,15}})", name.strip(), re.IGNORECASE)
    if match is None:
        raise Problem(f'"{name}" is not an id; write one like {prefix}-1')
    return int(match[1])


@contextmanager
def existing_ledger(config_file: Path | None, *, to_write: bool = False) -> "Iterator[tuple[Config, Ledger]]":
    """Never creates one, migrates one only `to_write` it, and keeps its log lines out of a command's output."""
    import logging

    from adapters.logs import configure_logging
    from signalbox.config.secrets_file import load_with_secrets
    from signalbox.storage.backups import ledger_for_report
    from signalbox.storage.opening import has_ledger, open_ledger

    configure_logging(logging.WARNING)
    config = load_with_secrets(config_file)
    if not has_ledger(config):
        raise NoLedger(f"there is no ledger at {config.ledger_file}; run `signalbox serve`, or give --config")
    with (open_ledger if to_write else ledger_for_report)(config) as ledger:
        yield config, ledger


class NoLedger(Problem):
    pass
