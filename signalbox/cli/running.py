"""Commands that do work."""

from enum import StrEnum
from typing import Annotated

import typer

from signalbox.cli.attaching import Attach, read_attachments
from signalbox.cli.options import ConfigFile, number_of
from signalbox.errors import Problem

app = typer.Typer()


class SandboxKind(StrEnum):
    AUTO = "auto"
    DOCKER = "docker"
    BUBBLEWRAP = "bubblewrap"
    NONE = "none"


@app.command()
def serve(config: ConfigFile = None) -> None:
    """Run the daemon.

    SIGHUP reloads the policy at once. SIGTERM or Ctrl-C hands the work back and exits with 0.
    """
    import asyncio

    from adapters.logs import configure_logging
    from signalbox.config.model import DEFAULT_FILE
    from signalbox.config.secrets_file import load_with_secrets
    from signalbox.daemon import main

    configure_logging()
    asyncio.run(main.serve(load_with_secrets(config), config or DEFAULT_FILE))


@app.command()
def work(
    config: ConfigFile = None,
    check: Annotated[
        bool, typer.Option("--check", help="Only say whether this host is running and takes work.")
    ] = False,
) -> None:
    """Run a worker host, for routers that have a redis_url."""
    from adapters.logs import configure_logging
    from signalbox.fleet import command

    configure_logging()
    if check:
        print(command.check(config))
    else:
        command.work(config)


@app.command()
def demo(config: ConfigFile = None) -> None:
    """Take a sample ticket from request to merge, offline. It reads no config and keeps nothing."""
    import asyncio
    import logging

    from adapters.logs import configure_logging
    from signalbox.demo.scenario import play

    configure_logging(logging.WARNING)
    asyncio.run(play())


@app.command()
def ask(
    text: Annotated[str | None, typer.Argument(help="What you want to know, or to have changed.")] = None,
    repo: Annotated[
        str | None, typer.Option(metavar="PATH|OWNER/NAME", help="The repository (default: the one you are in).")
    ] = None,
    ticket: Annotated[str | None, typer.Option(metavar="T-1", help="Carry on with an earlier request.")] = None,
    attach: Attach = None,
    uncommitted: Annotated[
        bool | None, typer.Option(help="Start from your working tree, and not from your last commit.")
    ] = None,
    sandbox: Annotated[SandboxKind | None, typer.Option(help="Overrides worker.sandbox.")] = None,
    config: ConfigFile = None,
) -> None:
    """Ask for an answer or a change, and approve it here.

    An approved change becomes a new local branch. It exits with 0 only when the ticket is done.
    """
    import asyncio
    import logging

    from adapters.logs import configure_logging
    from signalbox.ask import run as asking
    from signalbox.config.secrets_file import load_with_secrets

    if ticket and repo:
        raise Problem("a ticket keeps its repository; leave --repo out")
    if not (ticket or (text or "").strip()):
        raise Problem('say what you want, as in: signalbox ask "Why does the build fail?"')
    configure_logging(logging.ERROR)
    if config is None:
        asyncio.run(asking.refuse_committed_settings())
    settings = load_with_secrets(config)
    if sandbox:
        worker = settings.worker.model_copy(update={"sandbox": sandbox.value})
        settings = settings.model_copy(update={"worker": worker})
    number, attached = number_of(ticket) if ticket else None, read_attachments(attach, settings)
    asyncio.run(asking.ask(settings, text or "", attached, repo, number, uncommitted=uncommitted))
