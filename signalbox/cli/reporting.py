"""Commands that only read."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from signalbox.cli.options import AsJson, ConfigFile, NoLedger, TicketName, existing_ledger, number_of
from signalbox.errors import Problem

if TYPE_CHECKING:
    from rules.policy import Policy

app = typer.Typer()

_TABLE_ROWS = 50

Limit = Annotated[
    int | None, typer.Option(min=1, metavar="N", help=f"The newest N (default: {_TABLE_ROWS}, or all with --json).")
]


@app.command()
def observe(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE_OR_DIR...", help="Saved webhook payloads.")],
    event: Annotated[str | None, typer.Option(metavar="NAME", help="Their X-GitHub-Event (default: guessed).")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Try saved payloads against the rules. Nothing is stored or sent.

    It reads the bodies of GitHub's and Slack's webhooks. It knows of no tickets and looks nothing up, so a decision
    that needs someone's permission is pending.
    """
    from collections import Counter

    from signalbox import observe as observing
    from signalbox.config.model import load_config
    from signalbox.render import display

    reports = observing.observe(paths, event, load_config(config))
    if as_json:
        display.print_json(reports)
    else:
        display.print_events(reports)
        counts = Counter(report["decision"] for report in reports)
        display.say("\n" + ", ".join(f"{count} {decision}" for decision, count in counts.most_common()))
    if unread := [report for report in reports if report["error"]]:
        more = f" (and {len(unread) - 1} more)" if unread[1:] else ""
        raise Problem(f"{unread[0]['id']}{more}: {unread[0]['reason']}; save the delivery's whole JSON body")


@app.command()
def events(limit: Limit = None, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List what has arrived, and what was decided about it."""
    from signalbox.render import display
    from tickets.reports import json_output

    _list("events", json_output.list_events, lambda rows, _: display.print_events(rows), limit, as_json, config)


@app.command()
def tickets(limit: Limit = None, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """List tickets."""
    from signalbox.render import display
    from tickets.reports import json_output

    _list("tickets", json_output.list_tickets, display.print_tickets, limit, as_json, config)


@app.command()
def show(
    ticket: TicketName,
    transcript: Annotated[bool, typer.Option("--transcript", help="Add all that the worker read and did.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Print a ticket, its audit trail, and what awaits approval."""
    from router.messages import approval
    from signalbox.render import display
    from signalbox.render.approval import print_how_to_approve, print_request
    from tickets.reports import json_output

    with existing_ledger(config) as (settings, ledger):
        report = ledger.query(json_output.full_report, number_of(ticket), with_transcript=transcript)
        request = ledger.query(approval.pending, number_of(ticket))
    if as_json:
        display.print_json(report)
        return
    display.print_ticket(report, settings)
    if request:
        print_request(request)
        print_how_to_approve(request)


@app.command()
def artifacts(
    ticket: TicketName,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these files.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Save them there.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """List or save the files that a ticket has made."""
    from rules.validation import suggestion
    from signalbox.render import display
    from signalbox.storage.artifacts import save_artifact
    from tickets.reports import json_output
    from tickets.runs import artifacts as stored

    number = number_of(ticket)
    with existing_ledger(config) as (_, ledger):
        listed = {each["name"]: each for each in ledger.query(json_output.full_report, number)["artifacts"]}
        if unknown := [name for name in names or () if name not in listed]:
            fix = suggestion(unknown[0], listed) if listed else "it has none"
            raise Problem(f'T-{number} has no artifact "{unknown[0]}"; {fix}')
        chosen = {name: listed[name] for name in names or listed}
        for artifact in ledger.query(stored.of_ticket, number):
            if save and artifact.name in chosen:
                chosen[artifact.name]["path"] = str(save_artifact(ledger.query(stored.load, artifact.id), save))
    if as_json:
        display.print_json(list(chosen.values()))
    elif chosen:
        display.print_artifacts(list(chosen.values()))
    else:
        display.say(f"T-{number} has no artifacts.")


def _list(
    what: str,
    query: Callable[[Any, int | None], list[Any]],
    print_table: "Callable[[list[Any], Policy], None]",
    limit: int | None,
    as_json: bool,
    config: Path | None,
) -> None:
    from signalbox.render import display

    try:
        with existing_ledger(config) as (settings, ledger):
            rows = ledger.query(query, limit or (None if as_json else _TABLE_ROWS + 1))
    except NoLedger as problem:
        print(f"signalbox: {problem}", file=sys.stderr)
        rows = []
    if as_json:
        display.print_json(rows)
    elif not rows:
        display.say(f"No {what} yet.")
    elif limit is None and len(rows) > _TABLE_ROWS:
        print_table(rows[1:], settings)
        display.say(f"\nThese are the newest {_TABLE_ROWS}; --limit shows more.")
    else:
        print_table(rows, settings)
