"""Commands that account for what was decided and done."""

import sys
from typing import Annotated

import typer

from signalbox.cli.options import AsJson, ConfigFile, TicketName, existing_ledger, number_of
from signalbox.problem import Problem

app = typer.Typer()


@app.command()
def audit(
    ticket: TicketName,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Export a ticket's whole audit trail, as JSON or CSV."""
    from signalbox import display
    from tickets import export

    if as_csv and as_json:
        raise Problem("give --csv or --json, not both")
    with existing_ledger(config) as (_, ledger):
        trail = ledger.query(export.trail, number_of(ticket))
    if as_csv:
        sys.stdout.buffer.write(export.as_csv(trail).encode())
    else:
        display.print_json(trail)
