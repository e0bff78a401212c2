"""Fills in what the flags left open: by asking on a terminal, and otherwise by inference."""

import asyncio
from pathlib import Path
from typing import get_args

import typer

from adapters.git import GitError, git_in
from adapters.llm.settings import USUAL_NAMES, Provider
from router.github.manifest import site_of
from rules.events import GITHUB, SLACK
from rules.scope import Scope
from signalbox.config.model import Config
from signalbox.config.services import github_repos, rules_for
from signalbox.errors import Problem
from signalbox.init.options import Wishes
from signalbox.init.presets import SUMMARIES, Preset
from signalbox.render.display import say


def choose_services(wishes: Wishes, config: Config, *, wants_app: bool, may_ask: bool) -> Wishes:
    has_github, has_slack = bool(rules_for(config, GITHUB)), bool(rules_for(config, SLACK))
    slack = wishes.slack if wishes.slack is not None else bool(wishes.members or wishes.channels) or None
    # Beside Slack, --repo may be only what its tickets work on. Guessing would let GitHub's writers in.
    implied = bool(wishes.repos and not slack) or (wants_app and has_github)
    github = wishes.github if wishes.github is not None else implied or None
    is_unclear = github is None and wishes.repos
    if may_ask and not wants_app and (is_unclear or not (github or slack)):
        if github is None:
            github = has_github or typer.confirm("Take requests on GitHub?", default=True)
        if slack is None:
            slack = has_slack or typer.confirm("Take requests in Slack?", default=not github or has_github)
    elif not (github or slack):
        github, slack = github is None and has_github, slack is None and has_slack
    if not (github or slack or wants_app):
        raise Problem("no service is chosen; give --github with --repo OWNER/NAME, or --slack with --member ID")
    return wishes.adding(github=bool(github), slack=bool(slack))


def ask_the_rest(wishes: Wishes, config: Config, *, needs_model: bool) -> Wishes:
    if wishes.github and not (wishes.repos or rules_for(config, GITHUB)):
        known = " ".join(github_repos(config)) or _origin(wishes, config)
        wishes = _ask(wishes, "repos", "Repositories (owner/name)", known)
    if wishes.repos and wishes.scope is not Scope.ANSWER and not config.rules:
        wishes = _ask_preset(wishes)
    if wishes.slack and not (wishes.members or rules_for(config, SLACK)):
        say("\nIn Slack, a profile's menu has “Copy member ID”. Write ID=LOGIN to link a GitHub account.", "dim")
        wishes = _ask(wishes, "members", "Members who may ask and approve")
        if not wishes.channels:
            wishes = _ask(wishes, "channels", "Channels to listen in, beside DMs (ids or links)", "")
    if needs_model and not wishes.provider:
        say(f"\nProviders: {', '.join(get_args(Provider))}.", "dim")
        wishes = _ask(wishes, "provider", "Model provider", next(iter(USUAL_NAMES)))
    if wishes.provider and not wishes.model:
        wishes = _ask(wishes, "model", "Model name", USUAL_NAMES.get(wishes.provider))
    if wishes.provider == "openai-compatible" and not wishes.base_url:
        wishes = _ask(wishes, "base_url", "Its URL, such as http://127.0.0.1:8000/v1")
        if not wishes.api_key_env and typer.confirm("Does it need a key?"):
            wishes = wishes.adding(api_key_env="MODEL_API_KEY")
    return wishes


def ask_secret(question: str, prefix: str = "") -> str:
    """Empty if the operator leaves it for later."""
    while True:
        text = f"{question} (hidden; Enter to skip)"
        answer = str(typer.prompt(text, default="", show_default=False, hide_input=True)).strip()
        if not answer or (answer.startswith(prefix) and answer.isascii() and answer.isprintable()):
            return answer
        say(f"That is not it: it starts with {prefix}" if prefix else "That holds a character no key has.", "yellow")


def _ask_preset(wishes: Wishes) -> Wishes:
    if wishes.preset is None:
        say("\nWho may ask, and what do they approve?")
        for preset, summary in SUMMARIES.items():
            say(f"{preset:8}{summary}", "dim", indent=2)
        wishes = _ask(wishes, "preset", "Preset", (Preset.SOLO if wishes.login else Preset.TEAM).value)
    if wishes.preset is Preset.SOLO and not wishes.owner:
        wishes = _ask(wishes, "login", "Your GitHub login")
    return wishes


def _ask(wishes: Wishes, field: str, question: str, default: str | None = None) -> Wishes:
    is_list = isinstance(getattr(wishes, field), tuple)
    while True:
        answer = str(typer.prompt(question, default=default, show_default=bool(default))).strip()
        try:
            answered = wishes.adding(**{field: [answer] if is_list else answer})
        except Problem as problem:
            say(str(problem).partition(": ")[2], "yellow")
        else:
            if getattr(answered, field) or default == "":
                return answered


def _origin(wishes: Wishes, config: Config) -> str | None:
    """The repository that this folder is a clone of, if it is on this GitHub."""
    github = config.github.model_copy(update={"api_url": wishes.github_api_url or config.github.api_url})
    try:
        url = asyncio.run(git_in(Path(), "remote", "get-url", "origin"))
        return Wishes.of(repos=[url]).repos[0] if site_of(github).partition("://")[2] in url else None
    except (GitError, OSError, Problem):
        return None
