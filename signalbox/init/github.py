"""Connecting GitHub: creates the App if it may, and says what is left to do."""

import asyncio

import typer

from router.failures import Failure
from router.github.manifest import CreatedApp, apps_page, install_page, is_organisation, token_page
from signalbox.config.model import Config
from signalbox.config.secrets_file import SecretsFile
from signalbox.config.services import github_owners
from signalbox.errors import Problem
from signalbox.init.app_attempt import APP_ID, AppAttempt
from signalbox.init.app_flow import AppFlow
from signalbox.init.files import shown
from signalbox.init.manifests import Manifest
from signalbox.init.options import AppOptions
from signalbox.init.questions import ask_secret
from signalbox.render.display import say

_TOKEN = "SIGNALBOX_GITHUB_TOKEN"


def connect_github(config: Config, manifest: Manifest, options: AppOptions, *, may_ask: bool) -> list[str]:
    """Returns the steps that remain."""
    secrets = SecretsFile(config)
    if held := next(filter(secrets.has, (APP_ID, _TOKEN)), None):
        if options.is_asked_for:
            raise Problem(f"{held} is set already; remove it from the environment and {shown(secrets.path)} first")
        return []
    if options.code is not None:
        attempt = AppAttempt(config)
        app = asyncio.run(attempt.redeem(attempt.code_in(options.code)))
    elif options.create or (options.create is None and may_ask and typer.confirm("\nCreate the GitHub App now?", True)):
        page = apps_page(config.github, _organisation(config, options, may_ask=may_ask))
        app = asyncio.run(AppFlow(AppAttempt(config), options, may_ask=may_ask).run(page, manifest))
    else:
        return [f"Create the GitHub App: signalbox init --create-app\n(or put {_TOKEN} in {shown(secrets.path)})"]
    say(f"\nCreated the App {app.slug}. Its id and key are in {shown(config.data_dir)}, for you alone.", "green")
    return _installing(config, app)


def connect_token(config: Config, *, may_ask: bool) -> list[str]:
    """For one maintainer, who needs no App. Returns the steps that remain."""
    secrets = SecretsFile(config)
    if secrets.has(APP_ID) or secrets.has(_TOKEN):
        return []
    how = f"Create a classic token with the scope repo:\n{token_page(config.github)}"
    if may_ask:
        say(f"\n{how}")
        if token := ask_secret(_TOKEN):
            secrets.save({_TOKEN: token})
            return []
    secrets.save({_TOKEN: ""})
    return [how, f"Fill in {_TOKEN} in {shown(secrets.path)}."]


def _organisation(config: Config, options: AppOptions, *, may_ask: bool) -> str | None:
    """A private App can be installed only on the account that owns it."""
    owner, answer = github_owners(config)[0], options.is_organisation
    if answer is None:
        try:
            answer = asyncio.run(is_organisation(config.github, owner))
        except Failure as error:  # a private Enterprise Server tells strangers nothing
            if not may_ask:
                raise Problem(f"cannot tell what {owner} is ({error}); give --org or --user") from None
            answer = typer.confirm(f"Is {owner} an organisation?", default=True)
    return owner if answer else None


def _installing(config: Config, app: CreatedApp) -> list[str]:
    steps = [f"Install the App on your repositories:\n{install_page(app.html_url)}"]
    if others := github_owners(config)[1:]:
        steps.append(f"To install it on {', '.join(others)} too, first make it public, under Advanced in its settings.")
    return steps
