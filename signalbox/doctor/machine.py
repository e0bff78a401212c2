"""The programs that Signalbox runs."""

import re
from pathlib import Path

from adapters.git import git_in
from signalbox.config.model import Config
from signalbox.doctor.findings import Verdict, failed, failed_with, ok, warning
from worker.sandbox.base import SandboxError
from worker.sandbox.choose import choose_engine

# Older ones ignore GIT_CONFIG_GLOBAL, and would run the filters of the operator's own config.
_OLDEST_GIT = (2, 32)
_MERGING_GIT = (2, 38)  # the first to merge without a work tree
_CONFINE = 'set worker.sandbox to "auto", "docker" or "bubblewrap"'


async def check_git() -> Verdict:
    fix = "install git {}.{} or newer".format(*_OLDEST_GIT)
    try:
        said = await git_in(Path("/"), "version")
    except FileNotFoundError:
        return failed("git is not on the PATH", fix)
    version = tuple(map(int, re.findall(r"\d+", said)[:2]))
    if _OLDEST_GIT <= version < _MERGING_GIT:
        return warning(f"{said} cannot merge conflicts", "install git {}.{} or newer".format(*_MERGING_GIT))
    return ok(said.removeprefix("git ")) if version >= _OLDEST_GIT else failed(f"{said} is too old", fix)


async def check_sandbox(config: Config) -> Verdict:
    try:
        engine = await choose_engine(config.worker, config.data_dir)
    except SandboxError as error:
        if config.worker.sandbox == "auto":
            cause, _, fixes = str(error).partition(", and ")
            return failed(cause, fixes)
        return failed_with(error, 'mend it, or set worker.sandbox = "auto"')
    await engine.close()
    if engine.name != "none":
        return ok(f"{engine.name}: {engine.limits}")
    if config.is_live(None) or any(config.is_live(rule.name) for rule in config.all_rules):
        return failed("none, with which the daemon refuses to be live", _CONFINE)
    return warning(f"none: {engine.limits}", f"before going live, {_CONFINE}")
