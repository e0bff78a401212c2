"""Commands that account for what was decided and done."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from signalbox.cli.options import AsJson, ConfigFile, TicketName, existing_ledger, number_of
from signalbox.errors import Problem

app = typer.Typer()


@app.command()
def why(
    what: Annotated[str, typer.Argument(metavar="LINK_OR_ID", help="A GitHub or Slack link, E-1, T-1 or a delivery.")],
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Explain what became of a message. It names the rule, what triage said, and what followed.

    It explains the decision as it was made, whatever has changed since. It exits with 1 if the message never arrived.
    """
    from router.explain.why import explain
    from signalbox.render import display, why_report

    with existing_ledger(config) as (settings, ledger):
        report = ledger.query(explain, what, settings)
    (display.print_json if as_json else why_report.print_why)(report)
    if not report["found"]:
        raise Problem(f"{report['summary']} {report['check'][0]}" if as_json else "nothing to explain; see above")


@app.command()
def backtest(
    file: Annotated[Path, typer.Argument(metavar="NEW.toml", help="A config with the proposed policy.")],
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="Such as 12h, 3d, friday or 2030-01-31.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """List the past decisions that another policy would change. Nothing is asked, stored or sent.

    Each stored event is decided again, with the look-ups and tickets that it had, and compared with the policy in
    force.
    """
    from adapters import clock
    from router.explain import backtest as backtesting
    from signalbox.cli.arguments import parse_since
    from signalbox.config.model import parse_config
    from signalbox.render import backtest_report, display

    try:
        proposed = parse_config(file.read_bytes(), file)
    except OSError as error:
        raise Problem(f"{file}: {error.strerror}; give the path of a config with the proposed policy") from None
    moment = parse_since(since, clock.now()) if since else None
    with existing_ledger(config) as (settings, ledger):
        result = backtesting.backtest(ledger, proposed, settings, moment)
    if as_json:
        display.print_json(result.changes)
        print(*backtest_report.conclusions(result), sep="\n", file=sys.stderr)
    else:
        backtest_report.print_backtest(result)


@app.command()
def audit(
    ticket: TicketName,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Export a ticket's whole audit trail, as JSON or CSV."""
    from signalbox.render import display
    from tickets.reports import export

    if as_csv and as_json:
        raise Problem("give --csv or --json, not both")
    with existing_ledger(config) as (_, ledger):
        trail = ledger.query(export.trail, number_of(ticket))
    if as_csv:
        sys.stdout.buffer.write(export.as_csv(trail).encode())
    else:
        display.print_json(trail)
