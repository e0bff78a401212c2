"""The order of set-up. Files are written before any wait, so an interruption loses nothing."""

import shlex
from functools import partial
from pathlib import Path

from router.github import manifest as github_manifest
from router.slack import manifest as slack_manifest
from rules.policy import Rule
from rules.sources import GITHUB
from signalbox.config.model import DEFAULT_FILE, Config, parse_config
from signalbox.config.secrets_file import USUAL_KEYS, SecretsFile
from signalbox.config.services import github_owners, github_permissions, github_repos, rules_for, slack_scopes
from signalbox.errors import Problem
from signalbox.init import files, questions
from signalbox.init.config_draft import draft_config, solo_login
from signalbox.init.github import connect_github, connect_token
from signalbox.init.manifests import ManifestFiles
from signalbox.init.options import AppOptions, InitOptions
from signalbox.init.presets import only_login
from signalbox.init.slack import connect_slack
from signalbox.render.display import say

_DRAFTS = (
    "Changes arrive as draft pull requests, with no approval first, "
    "unless they touch a protected path or follow an outsider's text."
)


def init(config_file: Path | None, options: InitOptions, app: AppOptions, *, force: bool, may_ask: bool) -> None:
    file = config_file or DEFAULT_FILE
    existing = files.content_of(file)
    before = parse_config(existing or b"", file)
    has_model = bool(before.models.default or any(map(SecretsFile(before).has, USUAL_KEYS)))
    options = questions.choose_services(options, before, wants_app=app.is_asked_for, may_ask=may_ask)
    if may_ask:
        options = questions.ask_the_rest(options, before, needs_model=not has_model and existing is None)
        say()
    draft = draft_config(file, existing, options)
    config, owners = draft.config, github_owners(draft.config)
    if app.is_asked_for and not owners:
        raise Problem(f"{file} names no repository for the App; give --repo OWNER/NAME, or the right --config")

    files.write_config(file, existing, draft.content)
    added = config.rules[len(before.rules) :]
    for rule in added:
        say(_summary(rule), "dim", indent=2)
    if any(rule.draft for rule in added):
        say(_DRAFTS, "dim", indent=2)
    files.prepare_data_dir(config)
    manifests = ManifestFiles(file.parent, options.public_url, force=force, may_ask=may_ask)
    for_github = for_slack = None
    takes_token = bool(solo_login(config)) and not (app.is_asked_for or options.public_url)
    # Slack's tickets need the App too, if they work on a repository.
    if owners and not takes_token and (options.github or app.is_asked_for or not rules_for(config, GITHUB)):
        permissions = github_permissions(config)
        build = partial(github_manifest.app_manifest, config.github, config.name, owners[0], permissions)
        for_github = manifests.write("github-app-manifest.json", build)
    if options.slack:
        build = partial(slack_manifest.app_manifest, config.name, scopes=slack_scopes(config))
        for_slack = manifests.write("slack-app-manifest.json", build)

    steps = _connect_model(config, may_ask=may_ask and bool(options.provider))
    if takes_token:
        steps += connect_token(config, may_ask=may_ask)
    if for_github:
        steps += connect_github(config, for_github.content, app, may_ask=may_ask)
    if for_slack:
        steps += connect_slack(config, for_slack, may_ask=may_ask)
    for public_url in dict.fromkeys(each.public_url for each in (for_github, for_slack) if each and each.public_url):
        steps.append(f"Have {public_url} forward to http://{config.listen}.")
    _print_steps(steps, config, file)


def _summary(rule: Rule) -> str:
    *others, last = ("linked members who can push" if each == "permission:write" else each for each in rule.senders)
    in_slack = f"{', '.join(others)} and {last}" if others else last
    on_github = f"On GitHub, {only_login(rule) or 'whoever can push'}"
    who = f"In Slack, {in_slack}" if rule.is_for_slack else on_github
    where = f" in {', '.join(rule.repos)}" if rule.repos else ""
    return f"{who} may ask for {rule.scope}s{where}, once it is live."


def _connect_model(config: Config, *, may_ask: bool) -> list[str]:
    secrets, model = SecretsFile(config), config.models.default
    if model and model.uses_cloud_login and not secrets.has(model.key_variable or ""):
        key = f", or put {model.key_variable} in {files.shown(secrets.path)}" if model.key_variable else ""
        return [f"Log in to the model's cloud{key}. See docs/how-to/choose-a-model.md for its extra and its region."]
    names = [*filter(None, [model.key_variable])] if model else list(USUAL_KEYS)
    if not names or any(map(secrets.has, names)):
        return []
    if may_ask and model:
        say()
        if key := questions.ask_secret(names[0]):
            secrets.save({names[0]: key})
            return []
    secrets.save(dict.fromkeys(names, ""))
    return [f"Fill in {' or '.join(names)} in {files.shown(secrets.path)}."]


def _print_steps(steps: list[str], config: Config, file: Path) -> None:
    last = [
        "Check everything: signalbox doctor",
        "Start it, and open the console at the link that it prints: signalbox serve",
        f"Mention @{config.name}, and see what it would do, in the console or with: signalbox events",
    ]
    if not all(config.is_live(rule.name) for rule in config.rules):
        last.append(f'When that looks right, set mode = "live" in {files.shown(file)}. No restart is needed.')
    say("\nNext:", "bold")
    for number, step in enumerate([*steps, *last], 1):
        say(f"{number}. " + step.replace("\n", "\n   "), indent=2)
    repo = next(iter(github_repos(config)), "OWNER/NAME")
    say(f"\nSet-up and checks are detected. To see and try them: signalbox doctor --repo {repo}")
    say(f"Correct them in the repository's .github/signalbox.toml, or under [repos] in {files.shown(file)}.")
    if file != DEFAULT_FILE:
        say(f"\nGive each command --config {shlex.quote(str(file))}, or set SIGNALBOX_CONFIG.")
