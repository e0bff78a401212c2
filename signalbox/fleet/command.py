"""`signalbox work`: what a host must have, and must not have, before it starts."""

import os
import sys
from contextlib import closing
from pathlib import Path

import structlog

from adapters.text import counted
from signalbox.config.model import Config
from signalbox.config.secrets_file import SecretsFile, load_with_secrets, service_variables
from signalbox.errors import Problem
from signalbox.fleet import identity
from signalbox.storage.opening import connect_ledger, has_ledger
from tickets.queue import hosts

log = structlog.get_logger()


def work(file: Path | None) -> None:
    from signalbox.fleet.supervisor import supervise

    _shed_credentials()
    config, redis_url = _load(file)
    if config.models.problem:
        raise Problem(f"a worker host needs a model, but {config.models.problem}")
    if config.worker.sandbox == "none":
        raise Problem('worker.sandbox = "none" would run commands on the host itself; use "auto"')
    secrets_file = SecretsFile(config)
    if needless := sorted(set(service_variables()) & set(secrets_file.read())):
        _warn_of(needless, str(secrets_file.path))
    supervise(config, redis_url, file)


def check(file: Path | None) -> str:
    config, _ = _load(file)
    name = identity.stored(config.data_dir)
    with closing(connect_ledger(config)) as ledger:
        host = next((each for each in ledger.query(hosts.alive) if each.name == name), None) if name else None
    if host is None:
        raise Problem(f"no worker host is running on {config.data_dir}; start `signalbox work`")
    if host.trouble:
        raise Problem(f"{name} takes no work: {host.trouble}")
    return f"{name} takes work in {counted(host.slots, 'slot')}."


def _load(file: Path | None) -> tuple[Config, str]:
    config = load_with_secrets(file, leave_out=service_variables())
    if config.redis_url is None:
        raise Problem(
            "a worker host needs redis_url or SIGNALBOX_REDIS_URL; on one machine, `signalbox serve` does all"
        )
    if not has_ledger(config):
        raise Problem("a worker host needs the routers' ledger; set database_url or SIGNALBOX_DATABASE_URL")
    return config, config.redis_url


def _shed_credentials() -> None:
    """By starting again, since /proc goes on showing the environment that a process began with."""
    if needless := sorted(set(service_variables()) & set(os.environ)):
        _warn_of(needless, "the environment")
        kept = {name: value for name, value in os.environ.items() if name not in needless}
        os.execve(sys.executable, sys.orig_argv, kept)


def _warn_of(variables: list[str], where: str) -> None:
    fix = f"a worker host uses no credential for GitHub or Slack; remove these from {where}"
    log.warning("setup.credentials_ignored", variables=", ".join(variables), fix=fix)
