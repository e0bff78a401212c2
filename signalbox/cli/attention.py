"""Commands for whoever supervises: what waits, what happened, and clearing the list."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from signalbox.cli.options import AsJson, ConfigFile, existing_ledger, number_of
from signalbox.errors import Problem

app = typer.Typer()

_INBOX_ITEMS, _DIGEST_ITEMS = 50, 20


@app.command()
def inbox(
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**6, metavar="N", help=f"The first N (default: {_INBOX_ITEMS}, or all with --json)."),
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """List what waits for a person, with the commands that settle it."""
    from signalbox.render import display, inbox_report
    from tickets.queue import pause
    from tickets.reports import attention

    with existing_ledger(config) as (settings, ledger):
        page = ledger.query(attention.page, limit=limit or (None if as_json else _INBOX_ITEMS))
        paused = ledger.query(pause.current)
    if as_json:
        display.print_json([item.report() for item in page.items])
    else:
        inbox_report.print_inbox(page, paused, _flags(config), settings)


@app.command()
def digest(
    since: Annotated[str, typer.Option(metavar="WHEN", help="Such as 12h, 3d, friday or 2030-01-31.")] = "24h",
    limit: Annotated[
        int | None,
        typer.Option(
            min=1, max=10**6, metavar="N", help=f"N of each list (default: {_DIGEST_ITEMS}, or all with --json)."
        ),
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Sum up open decisions, finished work, failures and spend.

    A day's name means that day's last midnight in this machine's zone, so on a Friday, friday is a week ago.
    """
    from adapters import clock
    from signalbox.cli.arguments import parse_since
    from signalbox.render import display, inbox_report
    from tickets.reports import daily_digest as digests

    moment = parse_since(since, clock.now())
    with existing_ledger(config) as (settings, ledger):
        account = ledger.query(digests.since, moment, limit=limit or (None if as_json else _DIGEST_ITEMS))
    if as_json:
        display.print_json(account.report())
    else:
        inbox_report.print_digest(account, _flags(config), settings)


@app.command()
def dismiss(
    item: Annotated[str, typer.Argument(metavar="ID", help="Such as A-1, W-1 or E-1, from `signalbox inbox`.")],
    config: ConfigFile = None,
) -> None:
    """Take an alarm, a failed write or an event off the inbox.

    A write's id stands for all the failed writes of its ticket. A failed push or merge cannot be dismissed while its
    ticket is parked, so resume or stop the ticket.
    """
    from tickets.core import alarms
    from tickets.delivery import undelivered
    from tickets.intake import events
    from tickets.models.records import OPERATOR

    letter = item.strip()[:1].upper()
    if letter not in ("A", "W", "E"):
        raise Problem(f'"{item}" is not an alarm (A-1), a write (W-1) or an event (E-1); a ticket ends with `stop`')
    number = number_of(item, letter)
    with existing_ledger(config, to_write=True) as (_, ledger):
        if letter == "W":
            ledger.commit(undelivered.dismiss, number, by=OPERATOR.login)
        else:
            ledger.commit(alarms.dismiss if letter == "A" else events.dismiss, number, by=OPERATOR.login)
    print(f"Dismissed {letter}-{number}.")


def _flags(config: Path | None) -> str:
    return f" --config {shlex.quote(str(config))}" if config else ""
