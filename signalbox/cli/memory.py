"""`signalbox memory`. Its shared options work before a subcommand as well as after it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from signalbox.cli.options import AsJson, ConfigFile, NoLedger, existing_ledger

if TYPE_CHECKING:
    from signalbox.memory.commands import Memory

app = typer.Typer(name="memory", rich_markup_mode=None)

Repo = Annotated[str | None, typer.Option("--repo", metavar="REPO", help="Only OWNER/NAME, or a local folder.")]
# With no variable behind it, which would override a --config given before the subcommand.
Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="The config (default: signalbox.toml).")]


@app.callback(invoke_without_command=True)
def memory(context: typer.Context, repo: Repo = None, as_json: AsJson = False, config: ConfigFile = None) -> None:
    """See and edit what tickets have learned."""
    context.obj = repo, as_json, config
    if context.invoked_subcommand is None:
        list_facts(context)


@app.command("list")
def list_facts(context: typer.Context, repo: Repo = None, as_json: AsJson = False, config: Config = None) -> None:
    """List the facts, oldest first. This is the default."""
    try:
        with _memory(context, repo, as_json, config) as opened:
            opened.show_all()
    except NoLedger as problem:
        print(f"signalbox: {problem}", file=sys.stderr)
        print("[]" if _options(context, repo, as_json, config)[1] else "No facts yet.")


@app.command()
def search(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="QUERY", help="The words to look for.")],
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="The best N.")] = 20,
    repo: Repo = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Find facts, as a worker's recall does."""
    with _memory(context, repo, as_json, config) as opened:
        opened.search(" ".join(words), limit)


@app.command()
def forget(
    context: typer.Context,
    names: Annotated[list[str], typer.Argument(metavar="FACT...", help="Such as F-1a2b3c4d.")],
    repo: Repo = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Forget facts, and keep them from being learned again."""
    with _memory(context, repo, as_json, config, to_write=True) as opened:
        opened.forget(names)


@app.command()
def export(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: standard output.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file.")] = False,
    repo: Repo = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Write the facts as Markdown, to read and edit."""
    with _memory(context, repo, as_json, config) as opened:
        opened.export(None if file == Path("-") else file, force=force)


@app.command("import")
def import_facts(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Markdown, as export writes it.")],
    prune: Annotated[bool, typer.Option("--prune", help="Forget the facts whose lines were removed.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    repo: Repo = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Add and correct facts from a file: all of it, or nothing."""
    from signalbox.config.secrets_file import load_with_secrets
    from signalbox.memory import commands
    from signalbox.storage.backups import ledger_for_report
    from signalbox.storage.opening import has_ledger, open_ledger

    repo, as_json, config = _options(context, repo, as_json, config)
    settings, repo = load_with_secrets(config), commands.repo_named(repo)
    memory_file = commands.read_memory_file(file, repo)
    # A new installation can start from a file.
    with (ledger_for_report if dry_run and has_ledger(settings) else open_ledger)(settings) as ledger:
        commands.Memory(settings, ledger, repo, as_json).import_file(file, memory_file, prune=prune, dry_run=dry_run)


def _options(
    context: typer.Context, repo: str | None, as_json: bool, config: Path | None
) -> tuple[str | None, bool, Path | None]:
    earlier_repo, earlier_json, earlier_config = context.obj
    return earlier_repo if repo is None else repo, as_json or earlier_json, config or earlier_config


@contextmanager
def _memory(
    context: typer.Context, repo: str | None, as_json: bool, config: Path | None, *, to_write: bool = False
) -> "Iterator[Memory]":
    from signalbox.memory import commands

    repo, as_json, config = _options(context, repo, as_json, config)
    with existing_ledger(config, to_write=to_write) as (settings, ledger):
        yield commands.Memory(settings, ledger, commands.repo_named(repo), as_json)
