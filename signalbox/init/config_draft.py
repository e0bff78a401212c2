"""Works out the config that the options lead to. An existing file is only ever added to."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from adapters.llm.settings import USUAL_NAMES
from router.settings import settings_for
from rules.policy import Mode
from rules.repositories import covers_repo
from rules.scope import Scope
from rules.sources import GITHUB, SLACK
from signalbox.config.model import Config, parse_config
from signalbox.config.services import github_repos, rules_for, slack_members
from signalbox.config.text_files import extended
from signalbox.errors import Problem
from signalbox.init import config_text
from signalbox.init.options import InitOptions, flag_of
from signalbox.init.presets import Preset, drafting_preset, only_login


@dataclass(frozen=True)
class Draft:
    content: bytes
    config: Config


def draft_config(file: Path, existing: bytes | None, options: InitOptions) -> Draft:
    before = parse_config(existing or b"", file)
    _require_enough(options, before)
    addition = "".join(_parts(options, before, is_new=existing is None))
    content = extended(existing or b"", addition)
    try:
        config = parse_config(content, file)
    except Problem as problem:
        cause = str(problem).removeprefix(f"{file}: ")
        if existing is None:
            raise Problem(f"these choices make no valid config: {cause}") from None
        raise Problem(
            f"{file} cannot be added to ({cause}); run init with another --config, and copy from it"
        ) from None
    if unmet := next(_unmet(options, config), None):
        raise Problem(f"{file} already settles {flag_of(unmet)} otherwise; edit it there, since init only adds")
    return Draft(content, config)


def solo_login(config: Config) -> str | None:
    """Whose config this is, if it is still as `solo` writes it."""
    rules = [*rules_for(config, GITHUB), *rules_for(config, SLACK)]
    logins = {only_login(rule) if drafting_preset(rule) else None for rule in rules}
    return logins.pop() if len(logins) == 1 else None


def _with_inherited(options: InitOptions, before: Config) -> InitOptions:
    """A rule for the other service follows the first one, so that adding Slack lets no more of GitHub in."""
    first = next(iter((*rules_for(before, GITHUB), *rules_for(before, SLACK))), None)
    inherited = {
        "repos": options.repos or tuple(github_repos(before)),
        "preset": options.preset or (drafting_preset(first) if first else None),
        "login": options.login or (only_login(first) if first else None),
    }
    kept = options.model_copy(update=inherited)
    if options.preset is Preset.SOLO and options.members and not options.members[0].github:
        return kept.adding(members=[f"{options.members[0].slack}={kept.owner}"])  # both are the one maintainer's
    return kept


def _require_enough(options: InitOptions, before: Config) -> None:
    has_repos = options.repos or github_repos(before)
    if options.github and not (has_repos or rules_for(before, GITHUB)):
        raise Problem("GitHub needs a repository; give --repo OWNER/NAME")
    if options.slack and not (options.members or rules_for(before, SLACK)):
        raise Problem("nobody could ask in Slack; give --member ID, from “Copy member ID” in a profile")
    if not options.slack and (options.members or options.channels):
        raise Problem("--member and --channel are for Slack; leave them out, or give --slack")
    if not has_repos and (options.deploy or options.scope not in (None, Scope.ANSWER)):
        raise Problem("changes and deploys need a repository; give --repo OWNER/NAME")
    if options.preset and (not has_repos or options.scope is Scope.ANSWER):
        raise Problem("a preset says how changes are approved; give --repo OWNER/NAME, and no --scope answer")
    if options.login and options.preset is not Preset.SOLO:
        raise Problem("--login is for --preset solo; leave it out, or give both")
    if options.preset is Preset.SOLO and not (options.owner or solo_login(before)):
        raise Problem("solo lets in only you; give --login with your GitHub login")
    if options.preset is Preset.SOLO and len(options.members) > 1:
        raise Problem("solo lets in only you; give one --member, or --preset team")
    if len(options.deploy) > 1 or (options.deploy and options.effective_scope is not Scope.DEPLOY):
        raise Problem("give one of --deploy-workflow and --deploy-environment, and no --scope but deploy")
    if not options.provider and (options.model or options.base_url or options.api_key_env):
        raise Problem("the model has no provider; give --provider, such as anthropic or openai-compatible")
    if options.provider and not (options.model or options.provider in USUAL_NAMES):
        raise Problem(f"{options.provider} has no usual model; give --model NAME")


def _parts(options: InitOptions, before: Config, *, is_new: bool) -> Iterator[str]:
    options = _with_inherited(options, before)
    only_observes = before.mode is Mode.LIVE
    if is_new:
        yield config_text.heading(options.name or before.name)
    if is_new and options.preset is Preset.SOLO:
        yield config_text.LAPTOP
    if options.provider and not before.models.default:
        yield config_text.model(_model_keys(options.adding(model=options.model or USUAL_NAMES[options.provider])))
    elif is_new:
        yield config_text.NO_MODEL
    if options.github_api_url and "github" not in before.model_fields_set:
        yield config_text.github_site(options.github_api_url)
    if options.deploy:
        described = {repo.lower() for repo in before.repos}
        yield from (config_text.deploy(repo, options.deploy) for repo in options.repos if repo.lower() not in described)
    if options.github and not rules_for(before, GITHUB):
        yield config_text.github_rule(_free_name("github-requests", before), options, only_observes=only_observes)
    if options.slack and not rules_for(before, SLACK):
        listed = {person.slack for person in before.people.values()}
        yield from (config_text.person(each) for each in options.members if each.github and each.slack not in listed)
        yield config_text.slack_rule(_free_name("slack-requests", before), options, only_observes=only_observes)
    if is_new and options.repos:
        yield config_text.ideas(options)


def _unmet(options: InitOptions, config: Config) -> Iterator[str]:
    """The options that the config does not reflect, so that no flag is ignored without a word."""
    chosen = [
        rules_for(config, source) for source, is_on in ((GITHUB, options.github), (SLACK, options.slack)) if is_on
    ]
    model = config.models.default.model_dump() if config.models.default else {}
    channels = {channel for rule in rules_for(config, SLACK) for channel in rule.channels or options.channels}
    links = {(person.slack, (person.github or "").lower()) for person in config.people.values()}
    deploys = [settings_for(config.repos, repo).deploy for repo in options.repos or github_repos(config)]
    is_met = {
        "name": options.name in (None, config.name),
        "github_api_url": options.github_api_url in (None, config.github.api_url),
        "provider": _model_keys(options).items() <= model.items(),
        "repos": all(any(covers_repo(rule, repo) for rule in rules) for rules in chosen for repo in options.repos),
        "channels": channels.issuperset(options.channels),
        "members": all(
            (each.slack, each.github.lower()) in links if each.github else each.slack in slack_members(config)
            for each in options.members
        ),
        "preset": not options.preset or all(any(map(options.preset.describes, rules)) for rules in chosen),
        "login": not options.login or all(options.login in map(only_login, rules) for rules in chosen),
        "scope": not (options.scope or options.deploy)
        or all(any(rule.scope is options.effective_scope for rule in rules) for rules in chosen),
        **{
            f"deploy_{key}": all(getattr(each, key, None) == value for each in deploys)
            for key, value in options.deploy.items()
        },
    }
    return (field for field, met in is_met.items() if not met)


def _model_keys(options: InitOptions) -> dict[str, str]:
    keys = {
        "provider": options.provider,
        "name": options.model,
        "base_url": options.base_url,
        "api_key_env": options.api_key_env,
    }
    return {key: value for key, value in keys.items() if value}


def _free_name(name: str, config: Config) -> str:
    numbered = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in numbered if config.rule(each) is None)
