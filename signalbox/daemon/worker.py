"""The worker's side as the config describes it, for the daemon and for a worker host alike."""

from pathlib import Path

from adapters.llm.roles import Roles
from signalbox.config.model import Config
from signalbox.config.secrets_file import load_model_keys, load_registry_tokens
from signalbox.origins import origin_of
from tickets.db.ledger import Ledger
from tickets.db.live_config import LiveConfig
from tickets.delivery.outbox import is_local
from worker.dependencies import WorkerDeps
from worker.setup.settings import BuildSettings
from worker.setup.terminal import Terminal
from worker.turn.handler import TurnHandler


def turn_handler(config: Config, ledger: Ledger, live_config: LiveConfig, only: int | None = None) -> TurnHandler:
    if config.skills.images:
        config.skills.images.read_secrets()
    load_model_keys(config)  # a worker host forks each turn from the environment that it started with
    models = Roles(config.models, config.data_dir, lambda: load_model_keys(config))
    worker_deps = WorkerDeps(live_config, ledger, models, config, config.timing, config.data_dir)
    load_registry_tokens(config)

    async def settings_for(repo: str) -> BuildSettings:
        current = config.model_copy(update={"repos": live_config.repos})
        load_registry_tokens(current)  # a token can be saved after the table that names it
        return await build_settings(current, repo, handler.terminal)

    handler = TurnHandler(worker_deps, settings_for, only)
    return handler


async def build_settings(config: Config, repo: str, terminal: Terminal | None = None) -> BuildSettings:
    """The `[repos]` table of `owner/name`, or of the local checkout at an absolute path."""
    tables: dict[str, BuildSettings] = {name.lower(): table for name, table in config.repos.items()}
    if not (tables and is_local(repo)):
        return tables.get(repo.lower(), BuildSettings())
    origin = await origin_of(Path(repo), config.github)
    if origin is None or origin.repo not in tables:
        return BuildSettings()
    table = tables[origin.repo]
    if origin.is_on_github or not (table.registries or table.egress):
        return table
    # A mirror builds as the original does, but a stranger's repository of the same name must gain no access.
    if terminal:
        expected = f"{config.github.git_root}/{origin.repo}"
        terminal.show_progress(f"This repository's registries and egress are off, because origin is not {expected}.")
    return table.model_copy(update={"registries": (), "egress": ()})
