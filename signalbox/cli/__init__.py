"""The `signalbox` command. Its modules import the rest only when a command runs, which keeps `--help` fast."""

import gc
import sys
from typing import Annotated

import typer

from adapters.redaction import redact_tokens
from adapters.text import one_line, printable
from signalbox.cli import access, attention, backup, explaining, memory, reporting, running, setting_up, steering
from signalbox.cli.help import GroupedByTask
from signalbox.errors import Problem

app = typer.Typer(
    help="One always-on agent for a team on GitHub and Slack, with gates that code enforces.",
    cls=GroupedByTask,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (setting_up, running, attention, reporting, explaining, steering, access, backup, memory):
    app.add_typer(group.app)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"signalbox {version('signalbox-agent')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(20_000)  # at Python's default, an eighth of a start goes on collections that find nothing
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="signalbox", standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See `signalbox --help`.", 2)
    except typer.Abort:
        _fail("interrupted", 130)
    except Exception as error:
        from tickets.db.ledger import LedgerUnavailable, Refusal

        if not isinstance(error, Problem | Refusal | LedgerUnavailable):
            raise
        _fail(str(error), 1)


def _fail(message: str, code: int) -> None:
    print(f"signalbox: {printable(one_line(redact_tokens(message), 1000))}", file=sys.stderr)
    sys.exit(code)
