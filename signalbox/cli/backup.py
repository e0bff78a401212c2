"""Commands that keep the ledger safe."""

from pathlib import Path
from typing import Annotated

import typer

from signalbox.cli.options import ConfigFile
from signalbox.errors import Problem

app = typer.Typer()


@app.command()
def backup(
    # Not a Path, which would drop the slash that marks a folder.
    place: Annotated[str, typer.Argument(metavar="FILE", help="A new file, or a folder.")] = ".",
    config: ConfigFile = None,
) -> None:
    """Copy the whole ledger to one file, while the daemon runs.

    It never replaces a file. The backup holds neither the config nor secrets.env.
    """
    from adapters import clock
    from signalbox.config.secrets_file import load_with_secrets
    from signalbox.storage import backups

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
    """Fill an empty ledger, on SQLite or PostgreSQL, from a backup.

    It restores everything or nothing. The result is paused, except after --move.
    """
    from signalbox.config.secrets_file import load_with_secrets
    from signalbox.storage import backups

    restored = backups.restore(load_with_secrets(config), file, is_move=move)
    paused = ", and paused until `signalbox unpause`" if restored.is_paused else ""
    print(f"{'Moved' if move else 'Restored'} {restored.summary}{paused}.")
    if restored.is_source_retired:
        print(f"Signalbox now refuses to run on {file}, though not on any copy of it.")
    if move:
        print("Start no daemon on the old ledger, since it would repeat this one's work.")
    if restored.unfinished:
        names = ", ".join(restored.unfinished)
        print(f"Still unfinished: {names}. First read their threads, and stop any that has ended.")
