"""Commands that keep the ledger safe."""

from pathlib import Path
from typing import Annotated

import typer

from signalbox.cli.options import ConfigFile
from signalbox.problem import Problem

app = typer.Typer()


@app.command()
def backup(
    # Not a Path, which would drop the slash that marks a folder.
    place: Annotated[str, typer.Argument(metavar="FILE", help="A new file, or a folder.")] = ".",
    config: ConfigFile = None,
) -> None:
    """Copy the whole ledger to one file, while the daemon runs."""
    from adapters import clock
    from signalbox import backups
    from signalbox.secrets_file import load_with_secrets

    file = Path(place)
    if file.is_dir():
        file /= f"signalbox-{clock.now():%Y%m%dT%H%M%SZ}.db"
    elif place.endswith("/"):
        raise Problem(f"there is no folder {place}; create it, or name a file")
    print(f"Backed up {backups.back_up(load_with_secrets(config), file)} to {file}.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A backup, or a ledger.db.")],
    move: Annotated[bool, typer.Option("--move", help="No daemon has run since the file was written.")] = False,
    config: ConfigFile = None,
) -> None:
    """Fill an empty ledger, on SQLite or PostgreSQL, from a backup."""
    from signalbox import backups
    from signalbox.secrets_file import load_with_secrets

    summary, unfinished = backups.restore(load_with_secrets(config), file, is_move=move)
    if move:
        if backups.retire(file):
            print(f"Moved {summary}. {file} is left paused, so that no daemon repeats its work. You can start now.")
        else:
            print(f"Moved {summary}. Put {file} away, since a daemon on it would repeat this one's work, and start.")
        return
    print(f"Restored {summary}, and paused until `signalbox unpause`.")
    if unfinished:
        print(f"Still unfinished: {', '.join(unfinished)}. First read their threads, and stop any that has ended.")
