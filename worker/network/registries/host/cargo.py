"""The sparse indexes of the host's Cargo, which has no stable command that prints its settings."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from worker.network.registries.host.client import Client, at, home, public_site, read_toml
from worker.network.registries.upstream import Credential, Trust, Upstream

_SPARSE = "sparse+"


def read() -> Client:
    folder, env = Path(os.environ.get("CARGO_HOME") or home(".cargo")), os.environ
    config = read_toml(folder / "config") or read_toml(folder / "config.toml")
    tokens = read_toml(folder / "credentials.toml").get("registries", {})
    http, sources, named = (config.get(key, {}) for key in ("http", "source", "registries"))
    trust = Trust(env.get("CARGO_HTTP_CAINFO") or http.get("cainfo"))
    proxy = env.get("CARGO_HTTP_PROXY") or http.get("proxy")
    like = Upstream("cargo", "", trust=trust, proxy=proxy, advice="check the host's Cargo settings")

    def index(name: str, url: str) -> Upstream:
        token = env.get(f"{variable_of(name)}_TOKEN") or (named.get(name, {}) | tokens.get(name, {})).get("token")
        credential = Credential(token, frozenset({token.split()[-1]})) if token else None  # Cargo sends it as it is
        return at(url.removeprefix(_SPARSE), replace(like, scope=name), credential)

    urls = {name: env.get(f"{variable_of(name)}_INDEX") or each.get("index", "") for name, each in named.items()}
    others = tuple(index(name, url) for name, url in urls.items() if url.startswith(_SPARSE))
    public = f"https://index.{public_site('pkg:cargo/a@1')}/"
    if not (mirror := _replacement(sources)):
        return Client(at(public, like), others, public)
    url = urls.get(mirror) or sources.get(mirror, {}).get("registry", "")
    # An index in git is fetched with POST, and a folder of the host's is not served.
    return Client(index(mirror, url) if url.startswith(_SPARSE) else None, others, public)


def variable_of(registry: str) -> str:
    return f"CARGO_REGISTRIES_{registry.upper().replace('-', '_')}"


def _replacement(sources: dict[str, Any]) -> str | None:
    name = "crates-io"
    for _ in sources:  # a replacement can be replaced in turn
        name = sources.get(name, {}).get("replace-with", name)
    return None if name == "crates-io" else name
