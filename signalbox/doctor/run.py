"""Runs every check at once."""

import asyncio
from pathlib import Path

from signalbox.config.model import DEFAULT_FILE, Config, load_config
from signalbox.config.secrets_file import load_with_secrets
from signalbox.doctor import database, machine, settings
from signalbox.doctor.embedder import examine_embedder
from signalbox.doctor.findings import Finding, Section, Verdict, failed_with, skipped
from signalbox.doctor.fleet import examine_fleet
from signalbox.doctor.github import examine_github
from signalbox.doctor.mcp import examine_mcp
from signalbox.doctor.models import examine_models
from signalbox.doctor.recipe import examine_recipe
from signalbox.doctor.registries import examine_registries
from signalbox.doctor.skills import examine_skills
from signalbox.doctor.slack import examine_slack
from signalbox.doctor.web import examine_web
from signalbox.errors import Problem
from signalbox.fleet import identity
from signalbox.storage.opening import create_data_dir


async def examine_all(config_file: Path | None, seconds: float, repo: str | None = None) -> list[Finding]:
    section = Section("signalbox", seconds, "correct it in the config")
    git = section.examine("git", machine.check_git(), "install git")
    try:
        config = load_config(config_file)
    except Problem as problem:
        # With a table misread, the defaults would send a credential to a host that it is not meant for.
        rest = section.note("the rest", skipped("needs a config that loads, to know where credentials may be sent"))
        return [section.note("config", failed_with(problem, section.usual_fix)), await git, rest]
    findings = [section.note("config", settings.judge_config(config, config_file or DEFAULT_FILE))]
    try:
        config = load_with_secrets(config_file)
        findings.append(section.note("secrets", settings.judge_secrets(config)))
    except Problem as problem:
        findings.append(section.note("secrets", failed_with(problem, "correct it in secrets.env")))
    try:
        create_data_dir(config)  # before the sandbox does, which would not keep it out of git
    except Problem as problem:
        findings.append(section.note("data_dir", failed_with(problem, section.usual_fix)))

    findings += examine_registries(section, config)
    sandbox_fix = f"check the container engine, and pull {config.worker.image} by hand"
    local = asyncio.gather(git, section.examine("sandbox", _check_sandbox(config), sandbox_fix))
    groups = await asyncio.gather(
        database.examine_database(section, config),
        examine_fleet(section, config),
        local,
        examine_models(section, config),
        examine_embedder(section, config),
        examine_skills(section, config),
        examine_web(section, config),
        examine_recipe(section, config, repo),
        examine_mcp(section, config),
        examine_github(config, seconds),
        examine_slack(config, seconds),
    )
    return [*findings, *(finding for group in groups for finding in group)]


async def _check_sandbox(config: Config) -> Verdict:
    if config.redis_url and identity.stored(config.data_dir) is None:
        return skipped("a router needs none; each worker host checks its own")
    return await machine.check_sandbox(config)
