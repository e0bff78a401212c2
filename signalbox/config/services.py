"""What a config asks of GitHub and of Slack."""

from router.github.manifest import permissions_for
from router.settings import settings_for
from router.slack.manifest import BOT_SCOPES, GROUPS_SCOPE
from rules.events import Place
from rules.policy import Action, Rule
from rules.repositories import covers_repo
from rules.scope import Scope
from rules.sources import GITHUB, SLACK
from rules.validation import ANY_DM, REPO_NAME, SLACK_ACCOUNT, SLACK_GROUP, TEAM, prefixed
from signalbox.config.model import Config


def rules_for(config: Config, source: str) -> list[Rule]:
    """Those that let a request in from there."""
    return [rule for rule in config.rules if rule.action is not Action.DROP and rule.applies_to(source)]


def uses_github(config: Config) -> bool:
    has_repos = config.repos or any(rule.repos for rule in _opening_rules(config))
    return bool(rules_for(config, GITHUB) or has_repos or github_teams(config))


def uses_slack(config: Config) -> bool:
    return bool(rules_for(config, SLACK) or slack_channels(config) or slack_groups(config))


def github_repos(config: Config) -> list[str]:
    """Those named in full, less those that only a bar names."""
    listed = {repo.lower() for repo in config.repos}
    listed |= {repo.lower() for rule in _opening_rules(config) for repo in rule.repos or ()}
    return [repo for repo in config.known_repos if repo in listed]


def github_patterns(config: Config) -> list[str]:
    everywhere = ["*" for rule in rules_for(config, GITHUB) if rule.repos is None]
    named = (repo.lower() for rule in _opening_rules(config) for repo in rule.repos or ())
    return [each for each in dict.fromkeys((*everywhere, *named)) if not REPO_NAME.fullmatch(each)]


def github_owners(config: Config) -> list[str]:
    patterns = (*(repo for rule in _opening_rules(config) for repo in rule.repos or ()), *config.repos)
    owners = (pattern.lower().partition("/")[0] for pattern in patterns)
    return list(dict.fromkeys(owner for owner in owners if not set(owner) & set("*?")))


def github_permissions(config: Config, repo: str | None = None) -> dict[str, str]:
    """The least that one repository needs, or all of them together."""
    scopes = {rule.scope for rule in _opening_rules(config) if repo is None or covers_repo(rule, repo)}
    tables = [settings_for(config.repos, repo)] if repo else config.repos.values()
    deploys = [table.deploy for table in tables if table.deploy and Scope.DEPLOY in scopes]
    of_organisations = {"members": "read"} if repo is None and github_teams(config) else {}
    return permissions_for(pushes=bool(scopes - {Scope.ANSWER}), deploys=deploys) | of_organisations


def github_teams(config: Config) -> list[str]:
    return prefixed(map(str.lower, _entries(config)), TEAM)


def slack_groups(config: Config) -> list[str]:
    return prefixed(_entries(config), SLACK_GROUP)


def slack_scopes(config: Config) -> tuple[str, ...]:
    return (*BOT_SCOPES, GROUPS_SCOPE) if slack_groups(config) else BOT_SCOPES


def slack_channels(config: Config) -> list[str]:
    rules = _opening_rules(config)
    heard = [channel for rule in rules for channel in rule.channels or () if channel != ANY_DM]
    places = [Place(thread=rule.report_to) for rule in rules if rule.report_to]
    told = [place.audience.partition(":")[2] for place in places if place.source == SLACK]
    return list(dict.fromkeys((*heard, *told)))


def slack_members(config: Config) -> list[str]:
    entries = (entry for rule in _opening_rules(config) for entry in rule.steerers if entry.startswith(f"{SLACK}:"))
    named = [*(entry.partition(":")[2] for entry in entries), *(each.slack or "" for each in config.people.values())]
    # A bot's id is not a member's, and Slack cannot look it up as one.
    return [account for account in dict.fromkeys(named) if SLACK_ACCOUNT.fullmatch(account) and account[0] != "B"]


def _entries(config: Config) -> list[str]:
    """Drop rules' too, since they are looked up like any other."""
    return [entry for rule in config.all_rules for entry in rule.steerers]


def _opening_rules(config: Config) -> list[Rule]:
    return [rule for rule in config.all_rules if rule.action is not Action.DROP]
