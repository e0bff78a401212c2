"""Fills in what the flags left open: by asking on a terminal, and otherwise by inference."""

import asyncio
from pathlib import Path
from typing import get_args

import typer

from adapters.git import GitError, git_in
from adapters.llm.settings import ADDRESS_VARIABLES, USUAL_NAMES, Provider, read_variable
from router.github.settings import site_of
from rules.scope import Scope
from rules.sources import GITHUB, SLACK
from signalbox.config.model import Config
from signalbox.config.services import github_repos, rules_for
from signalbox.errors import Problem
from signalbox.init.options import InitOptions
from signalbox.init.presets import SUMMARIES, Preset
from signalbox.render.display import say


def choose_services(options: InitOptions, config: Config, *, wants_app: bool, may_ask: bool) -> InitOptions:
    has_github, has_slack = bool(rules_for(config, GITHUB)), bool(rules_for(config, SLACK))
    slack = options.slack if options.slack is not None else bool(options.members or options.channels) or None
    # Beside Slack, --repo may be only what its tickets work on. Guessing would let GitHub's writers in.
    implied = bool(options.repos and not slack) or (wants_app and has_github)
    github = options.github if options.github is not None else implied or None
    is_unclear = github is None and options.repos
    if may_ask and not wants_app and (is_unclear or not (github or slack)):
        if github is None:
            github = has_github or typer.confirm("Take requests on GitHub?", default=True)
        if slack is None:
            slack = has_slack or typer.confirm("Take requests in Slack?", default=not github or has_github)
    elif not (github or slack):
        github, slack = github is None and has_github, slack is None and has_slack
    if not (github or slack or wants_app):
        raise Problem("no service is chosen; give --github with --repo OWNER/NAME, or --slack with --member ID")
    return options.adding(github=bool(github), slack=bool(slack))


def ask_the_rest(options: InitOptions, config: Config, *, needs_model: bool) -> InitOptions:
    if options.github and not (options.repos or rules_for(config, GITHUB)):
        known = " ".join(github_repos(config)) or _origin(options, config)
        options = _ask(options, "repos", "Repositories (owner/name)", known)
    if options.repos and options.scope is not Scope.ANSWER and not config.rules:
        options = _ask_preset(options)
    if options.slack and not (options.members or rules_for(config, SLACK)):
        say("\nIn Slack, a profile's menu has “Copy member ID”. Write ID=LOGIN to link a GitHub account.", "dim")
        options = _ask(options, "members", "Members who may ask and approve")
        if not options.channels:
            options = _ask(options, "channels", "Channels to listen in, beside DMs (ids or links)", "")
    if needs_model and not options.provider:
        say(f"\nProviders: {', '.join(get_args(Provider))}.", "dim")
        options = _ask(options, "provider", "Model provider", next(iter(USUAL_NAMES)))
    if options.provider and not options.model:
        options = _ask(options, "model", "Model name", USUAL_NAMES.get(options.provider))
    if options.provider == "azure" and not (options.base_url or read_variable(ADDRESS_VARIABLES["azure"])):
        options = _ask(options, "base_url", "Its endpoint, such as https://NAME.openai.azure.com")
    if options.provider == "openai-compatible" and not options.base_url:
        options = _ask(options, "base_url", "Its URL, such as http://127.0.0.1:8000/v1")
        if not options.api_key_env and typer.confirm("Does it need a key?"):
            options = options.adding(api_key_env="MODEL_API_KEY")
    return options


def ask_secret(question: str, prefix: str = "") -> str:
    """Empty if the operator leaves it for later."""
    while True:
        text = f"{question} (hidden; Enter to skip)"
        answer = str(typer.prompt(text, default="", show_default=False, hide_input=True)).strip()
        if not answer or (answer.startswith(prefix) and answer.isascii() and answer.isprintable()):
            return answer
        say(f"That is not it: it starts with {prefix}" if prefix else "That holds a character no key has.", "yellow")


def _ask_preset(options: InitOptions) -> InitOptions:
    if options.preset is None:
        say("\nWho may ask, and what do they approve?")
        for preset, summary in SUMMARIES.items():
            say(f"{preset:8}{summary}", "dim", indent=2)
        options = _ask(options, "preset", "Preset", (Preset.SOLO if options.login else Preset.TEAM).value)
    if options.preset is Preset.SOLO and not options.owner:
        options = _ask(options, "login", "Your GitHub login")
    return options


def _ask(options: InitOptions, field: str, question: str, default: str | None = None) -> InitOptions:
    is_list = isinstance(getattr(options, field), tuple)
    while True:
        answer = str(typer.prompt(question, default=default, show_default=bool(default))).strip()
        try:
            answered = options.adding(**{field: [answer] if is_list else answer})
        except Problem as problem:
            say(str(problem).partition(": ")[2], "yellow")
        else:
            if getattr(answered, field) or default == "":
                return answered


def _origin(options: InitOptions, config: Config) -> str | None:
    """The repository that this folder is a clone of, if it is on this GitHub."""
    github = config.github.model_copy(update={"api_url": options.github_api_url or config.github.api_url})
    try:
        url = asyncio.run(git_in(Path(), "remote", "get-url", "origin"))
        return InitOptions.of(repos=[url]).repos[0] if site_of(github).partition("://")[2] in url else None
    except (GitError, OSError, Problem):
        return None
