"""The `[repos]` tables on their way through the ledger, from the router that read them to the other machines."""

from collections.abc import Mapping
from typing import Any

import structlog
from pydantic import TypeAdapter, ValidationError

from signalbox.config.model import Repository
from signalbox.errors import Problem
from worker.network.registries.settings import Registry

log = structlog.get_logger()

Tables = Mapping[str, Repository]
_TABLES = TypeAdapter(dict[str, Repository])


def stored(tables: Tables) -> dict[str, Any]:
    """Only the keys that were written, since one that is left out is detected and an empty one is not."""
    return {name: table.model_dump(mode="json", exclude_unset=True) for name, table in tables.items()}


def parsed(content: dict[str, Any]) -> dict[str, Repository]:
    try:
        return _TABLES.validate_python(content)
    except ValidationError:
        raise Problem("it cannot read the [repos] tables that the routers use; give it their release") from None


def followed(content: dict[str, Any], own: Tables) -> dict[str, Repository]:
    """A token goes only where this machine's `own` tables send it.

    Otherwise, whoever can write the ledger could have any of the machine's variables sent to any address.
    """
    listed = {(each.url, each.token_env) for table in own.values() for each in table.registries}

    def vetted(repo: str, registry: Registry) -> Registry:
        if registry.token_env is None or (registry.url, registry.token_env) in listed:
            return registry
        fix = "list this registry, with its token_env, in this machine's config too"
        log.warning("registry.token_withheld", repo=repo, url=registry.url, fix=fix)
        # It stays, or the clients would look for its private names in the public registry.
        return registry.model_copy(update={"token_env": None, "username": None})

    tables = parsed(content)
    for repo, table in tables.items():
        if table.registries:
            registries = tuple(vetted(repo, each) for each in table.registries)
            tables[repo] = table.model_copy(update={"registries": registries})
    return tables
