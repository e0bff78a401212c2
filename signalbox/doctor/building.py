"""Each repository's registries, and with `--repo` its set-up."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from secrets import token_hex
from tempfile import mkdtemp

from adapters.git import GitError
from adapters.text import counted, one_line
from router.failures import Failure
from router.github import client, reads
from router.github.settings import GitHubSecrets
from router.mirror import Mirrors
from rules.validation import suggestion
from signalbox.config import Config
from signalbox.doctor.findings import Finding, Section, Verdict, failed, failed_with, ok, skipped, warning
from signalbox.problem import Problem
from signalbox.secrets import read_service
from tickets.records import Checkout
from worker.building import folders
from worker.building.builder import Builder, SetupFailed
from worker.building.cache import Entry
from worker.building.reports import tail
from worker.building.settings import BuildSettings
from worker.sandbox.base import Engine, SandboxError
from worker.sandbox.choose import choose_engine
from worker.sandbox.limits import MB
from worker.web.allowlist import Allowlist
from worker.web.egress import Egress
from worker.workspace import MirrorMissing

_LOG_CHARS = 4_000


async def examine_building(section: Section, config: Config, repo: str | None) -> list[Finding]:
    """Without `repo` it contacts no registry. It says nothing of what is not configured."""
    findings = [
        section.note(f"{name} registries", _judge_registries(settings, config))
        for name, settings in config.repos.items()
        if settings.registries
    ]
    return [*findings, await _examine_setup(section, config, repo)] if repo else findings


async def _examine_setup(section: Section, config: Config, repo: str) -> Finding:
    """Runs it afresh, as a ticket would on the default branch. Its time limit is `worker.setup_seconds`."""
    name = next((each for each in config.repos if each.lower() == repo.lower()), None)
    if name is None:
        fix = suggestion(repo, config.repos) if config.repos else f'add a [repos."{repo}"] table with setup'
        verdict = failed(f'the config has no [repos."{repo}"]', fix)
    elif not config.repos[name].setup:
        verdict = skipped(f'[repos."{name}"] has no setup')
    else:
        try:
            verdict = await _run_setup(config, name)
        except SetupFailed as failure:
            fix = f'mend the repository, or setup, egress or registries under [repos."{name}"]'
            verdict = replace(failed(str(failure), fix), log=tail(failure.log, _LOG_CHARS))
        except (Problem, Failure, SandboxError, GitError, MirrorMissing, OSError, ValueError) as error:
            verdict = failed_with(error, "mend the other checks first")
    return section.note(f"{name or repo} set-up", verdict)


def _judge_registries(settings: BuildSettings, config: Config) -> Verdict:
    for registry in settings.registries:
        if registry.problem:
            return failed_with(Problem(registry.problem), "set its token")
    for registry in settings.registries:
        if registry.token and registry.url.startswith("http:") and not registry.target.is_loopback:
            return warning(f"{registry.url} is sent its token unencrypted", "give its https:// URL")
    if config.worker.sandbox == "none":
        return warning("with no sandbox, registries are not served", 'set worker.sandbox = "auto"')
    return ok(f"{', '.join(each.url for each in settings.registries)}; tried only by --repo")


async def _run_setup(config: Config, repo: str) -> Verdict:
    settings, name = config.repos[repo], f"trial-{token_hex(4)}"
    async with AsyncExitStack() as exits:
        engine = await choose_engine(config.worker, config.data_dir)
        exits.push_async_callback(engine.close)
        checkout = await _default_branch(config, repo)
        entry = await exits.enter_async_context(_throwaway_entry(config.data_dir))
        egress = Egress(name, config.web, Allowlist(config.web, settings.egress, settings.registries))
        for registry in settings.registries:
            registry.secrets()
        started = time.monotonic()
        await Builder(repo, settings, config.worker).build(entry, name, checkout, None, engine, egress)
        return _judge_result(config, settings, engine, entry, checkout, time.monotonic() - started)


def _judge_result(
    config: Config, settings: BuildSettings, engine: Engine, entry: Entry, checkout: Checkout, seconds: float
) -> Verdict:
    assert entry.manifest
    size, added = entry.manifest.size / MB, one_line(", ".join(entry.paths), 200) or "nothing"
    detail = (
        f"{counted(len(settings.setup), 'command')} ran in {engine.name} on {checkout.base_branch} "
        f"({checkout.commit[:12]}) in {seconds:.0f} s, and added {added} to the checkout; {size:,.0f} MB with $HOME"
    )
    if size > config.worker.setup_cache_mb:
        return warning(f"{detail}, which is too large for the cache", "raise worker.setup_cache_mb")
    if settings.image and engine.name != "docker":
        return warning(f"{detail}. Its image was not used", 'set worker.sandbox = "docker", or leave image out')
    return ok(detail)


@asynccontextmanager
async def _throwaway_entry(data_dir: Path) -> AsyncIterator[Entry]:
    entry = Entry(Path(mkdtemp(prefix="sandbox-trial-", dir=data_dir)))
    try:
        yield entry
    finally:
        await asyncio.to_thread(folders.remove, entry.folder)


async def _default_branch(config: Config, repo: str) -> Checkout:
    github = client.connect(config.github, read_service(GitHubSecrets), config.timing.send_seconds)
    if github is None:
        raise Problem(f"there is no GitHub credential to fetch {repo} with; run `signalbox init`")
    try:
        branch = (await reads.repository(github, repo)).default_branch
        mirror = await Mirrors(config.data_dir / "mirrors", github.remote).of(repo)
        commit = await mirror.fetch(f"refs/heads/{branch}")
    finally:
        await github.close()
    if commit is None:
        raise Problem(f"{repo} has no commit on {branch}; push one")
    return Checkout(mirror=str(mirror.path), commit=commit, parent=commit, base_branch=branch, instructions=commit)
