"""The GitHub checks, in the order that they depend on each other."""

import asyncio
import fnmatch
from contextlib import AsyncExitStack

from router.github.api import client
from router.github.settings import GitHubSecrets
from signalbox.config.model import Config
from signalbox.config.secrets import read_service
from signalbox.config.secrets_file import SecretsFile
from signalbox.config.services import github_patterns, github_repos, github_teams, uses_github
from signalbox.doctor.findings import Finding, Section, Verdict, failed, failed_with, ok, skipped
from signalbox.doctor.github_events import check_events
from signalbox.doctor.github_identity import App, Token
from signalbox.doctor.github_repository import RepositoryChecks
from signalbox.doctor.groups import check_team
from signalbox.errors import Problem

# Each takes several requests and git processes, and GitHub punishes bursts.
_REPOSITORIES_AT_ONCE = 6


async def examine_github(config: Config, seconds: float) -> list[Finding]:
    section = Section("github", seconds, f"check api_url, and that {config.github.api_url} can be reached")
    try:
        secrets = read_service(GitHubSecrets)
        github = client.connect(config.github, secrets, config.timing.send_seconds)
    except (Problem, ValueError) as error:
        return [section.note("credential", failed_with(error, "copy it again from the App's settings"))]
    if github is None:
        if not uses_github(config):
            return [section.note("credential", skipped("no rule uses GitHub; `signalbox init --github` adds it"))]
        fix = f"run `signalbox init --create-app`, or set SIGNALBOX_GITHUB_TOKEN in {SecretsFile(config).path}"
        return [section.note("credential", failed("there is none", fix))]
    identity = App(config, secrets) if secrets.app_id else Token(config, secrets)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(github.close)
        stack.push_async_callback(identity.transport.close)
        credential = await section.examine("credential", identity.sign_in())
        if credential.has_failed:
            return [credential, section.note("the rest", skipped("needs a credential that works"))]
        if not uses_github(config):
            return [credential, section.note("the rest", skipped("no rule uses GitHub"))]
        app = identity if isinstance(identity, App) else None
        general = asyncio.gather(
            section.examine("permissions", identity.check_rights()),
            section.examine("events", check_events(config, secrets, app)),
            *(section.examine(f"team {team}", check_team(github, team)) for team in github_teams(config)),
        )
        repositories = await _examine_repositories(section, config, github, app)
        return [credential, *await general, *repositories]


async def _examine_repositories(
    section: Section, config: Config, github: client.GitHub, app: App | None
) -> list[Finding]:
    turns = asyncio.Semaphore(_REPOSITORIES_AT_ONCE)

    async def examine(repo: str) -> list[Finding]:
        async with turns:
            return await RepositoryChecks(config, github, app, repo).examine(section)

    patterns = github_patterns(config)
    matching = [section.examine("patterns", _check_patterns(github, app, patterns))] if patterns else []
    groups = await asyncio.gather(*map(examine, github_repos(config)), asyncio.gather(*matching))
    return [finding for group in groups for finding in group]


async def _check_patterns(github: client.GitHub, app: App | None, patterns: list[str]) -> Verdict:
    reachable = [name.lower() for name in await github.repositories()]
    matches = {pattern: len(fnmatch.filter(reachable, pattern)) for pattern in patterns}
    if idle := [pattern for pattern, count in matches.items() if not count]:
        fix = f"install the App there: {app.install_page}" if app else "give the token access"
        return failed(f"no repository within reach matches {', '.join(idle)}", f"check the spelling, and {fix}")
    counts = ", ".join(f"{pattern} matches {count}" for pattern, count in matches.items())
    return ok(f'{counts}; name one in [repos."owner/name"] to have it checked in full')
