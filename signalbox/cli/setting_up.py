"""Commands that set an installation up, and check it."""

from enum import StrEnum
from typing import Annotated

import typer

from signalbox.cli.options import AsJson, ConfigFile
from signalbox.errors import Problem

app = typer.Typer()


class ScopeName(StrEnum):
    ANSWER = "answer"
    CHANGE = "change"
    DEPLOY = "deploy"


class PresetName(StrEnum):
    SOLO = "solo"
    TEAM = "team"
    STRICT = "strict"


@app.command()
def init(
    github: Annotated[bool | None, typer.Option("--github/--no-github", help="Take requests on GitHub.")] = None,
    slack: Annotated[bool | None, typer.Option("--slack/--no-slack", help="Take requests in Slack.")] = None,
    repo: Annotated[list[str] | None, typer.Option(metavar="OWNER/NAME", help="A repository. Repeatable.")] = None,
    member: Annotated[
        list[str] | None,
        typer.Option(metavar="ID[=LOGIN]", help="Who may ask in Slack, and their GitHub login. Repeatable."),
    ] = None,
    channel: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A Slack channel to listen in, beside DMs. Repeatable.")
    ] = None,
    preset: Annotated[
        PresetName | None,
        typer.Option(help="solo and team open draft pull requests. strict has three gates, and merges."),
    ] = None,
    login: Annotated[
        str | None, typer.Option("--login", metavar="LOGIN", help="Your GitHub login, for --preset solo.")
    ] = None,
    scope: Annotated[ScopeName | None, typer.Option(help="How far a ticket may go (default: change).")] = None,
    deploy_workflow: Annotated[str | None, typer.Option(metavar="FILE", help="Deploy by this workflow.")] = None,
    deploy_environment: Annotated[str | None, typer.Option(metavar="NAME", help="Deploy to this environment.")] = None,
    provider: Annotated[str | None, typer.Option(metavar="NAME", help="Such as anthropic, openai or ollama.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The provider's name for the model.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Where the model is served.")] = None,
    api_key_env: Annotated[str | None, typer.Option(metavar="NAME", help="The key's variable.")] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="What people mention (default: signalbox).")
    ] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Receive webhooks here (default: poll, and use Socket Mode).")
    ] = None,
    github_api_url: Annotated[str | None, typer.Option(metavar="URL", help="For GitHub Enterprise.")] = None,
    create_app: Annotated[
        bool | None, typer.Option("--create-app/--no-create-app", help="Create the GitHub App, in a browser.")
    ] = None,
    org: Annotated[
        bool | None, typer.Option("--org/--user", help="What owns the repositories (default: looked up).")
    ] = None,
    code: Annotated[
        str | None, typer.Option(metavar="URL|CODE", help="Finish the App with the address that GitHub sent you to.")
    ] = None,
    browser: Annotated[bool, typer.Option("--browser/--no-browser", help="Open the App's page.")] = True,
    port: Annotated[
        int, typer.Option(min=0, max=65_535, metavar="N", help="The App page's port.", show_default=False)
    ] = 0,
    wait: Annotated[float, typer.Option(min=0, max=3600, metavar="SECONDS", help="The wait for the App.")] = 900,
    force: Annotated[bool, typer.Option("--force", help="Replace a manifest that differs.")] = False,
    no_input: Annotated[bool, typer.Option("--no-input", help="Ask nothing, even on a terminal.")] = False,
    config: ConfigFile = None,
) -> None:
    """Write a config, and connect GitHub and Slack. Run it again to add the other service.

    The config only observes at first. A second run appends a rule, and changes no existing line. No flag takes a
    secret: those go in secrets.env. With neither a terminal nor a preset, the rule has the scope change, with its plan
    and change gates.
    """
    import sys

    from signalbox.init import run
    from signalbox.init.options import AppOptions, InitOptions

    options = InitOptions.of(
        github=github,
        slack=slack,
        repos=repo or (),
        members=member or (),
        channels=channel or (),
        preset=preset,
        login=login,
        scope=scope,
        deploy_workflow=deploy_workflow,
        deploy_environment=deploy_environment,
        provider=provider,
        model=model,
        base_url=base_url,
        api_key_env=api_key_env,
        name=name,
        public_url=public_url,
        github_api_url=github_api_url,
    )
    app_options = AppOptions(create_app, org, code, browser, port, wait)
    run.init(config, options, app_options, force=force, may_ask=sys.stdin.isatty() and not no_input)


@app.command()
def doctor(
    timeout: Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="The time limit of each check.")] = 60,
    repo: Annotated[
        str | None, typer.Option(metavar="PATH|OWNER/NAME", help="Also show its recipe, and run its set-up and checks.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
) -> None:
    """Check the config and every connection. Prints the fix for each failure.

    It posts and pushes nothing, and never migrates the ledger. It makes one small, billed call to each model. It exits
    with 1 if a check fails, and a warning is not a failure.
    """
    import asyncio
    import logging

    from adapters.logs import configure_logging
    from signalbox.doctor import report
    from signalbox.doctor.run import examine_all
    from signalbox.render import display

    configure_logging(logging.CRITICAL)
    findings = asyncio.run(examine_all(config, timeout, repo))
    if as_json:
        display.print_json(report.as_json(findings))
    else:
        report.print_findings(findings)
    if failure := report.failure_line(findings):
        raise Problem(failure)
