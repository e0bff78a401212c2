"""The indexes of the host's pip and uv."""

import ast
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from worker.network.registries.host.client import Client, ask, at, from_netrc, home, is_web, read_toml
from worker.network.registries.upstream import Credential, Trust, Upstream

# Signalbox's own pip reads the same files as any other. Its defaults are constants that no command prints.
_QUERY = """\
import runpy
from pip._internal.models.index import PyPI
print(PyPI.simple_url, PyPI.file_storage_domain)
runpy.run_module("pip", run_name="__main__")"""
_SECTIONS = ("global", "install", ":env:")  # the last counts most


def read() -> Client:
    printed = ask(sys.executable, "-c", _QUERY, "config", "list", PIP_QUIET="0")
    public, files = printed.split()[:2]
    found = {name: ast.literal_eval(value) for name, value in re.findall(r"^(\S+?)=(['\"].*)$", printed, re.MULTILINE)}
    pip = {name.partition(".")[2]: found[name] for each in _SECTIONS for name in found if name.startswith(f"{each}.")}
    uv_main, uv_others, uv_unverified = _of_uv()
    trust = Trust(pip.get("cert"), client_certificate=pip.get("client-cert") or os.environ.get("SSL_CLIENT_CERT"))
    unverified = {each.rpartition("//")[2] for each in (*pip.get("trusted-host", "").split(), *uv_unverified)}
    like = Upstream("python", "", trust=trust, proxy=pip.get("proxy"), advice="check the host's pip or uv settings")

    def index(url: str, credential: Credential | None = None) -> Upstream:
        each = at(url, like, credential or from_netrc(url))
        return replace(each, trust=replace(trust, is_verified=not {each.target.host, str(each.target)} & unverified))

    # Folders of the host's are not served.
    mains = [index(*each) for each in [(pip.get("index-url", ""), None), *uv_main] if is_web(each[0])]
    extras = [*((url, None) for url in pip.get("extra-index-url", "").split()), *uv_others]
    main = mains[0] if mains else index(public)
    others = {each.url: each for each in (*mains, *(index(*extra) for extra in extras if is_web(extra[0])))}
    others.pop(main.url, None)
    return Client(main, tuple(others.values()), f"{public}/", (index(f"https://{files}"),))


def _of_uv() -> tuple[list[tuple[str, Credential | None]], list[tuple[str, Credential | None]], list[str]]:
    """Its default index, its other indexes, and the hosts whose certificates it does not check."""
    env = os.environ
    user = Path(env.get("XDG_CONFIG_HOME") or home(".config"), "uv/uv.toml")
    paths = [Path(env["UV_CONFIG_FILE"])] if env.get("UV_CONFIG_FILE") else [user, Path("/etc/uv/uv.toml")]
    tables = [table for file in map(read_toml, paths) for table in (file, file.get("pip", {}))]
    indexes: list[dict[str, Any]] = []
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"):
        for word in env.get(variable, "").split():
            name, url = ("", word) if is_web(word) else word.partition("=")[::2]
            indexes.append({"name": name, "url": url, "default": variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL")})
    for table in tables:
        indexes += [each for each in table.get("index", []) if not each.get("explicit")]
        indexes += [{"url": table.get("index-url", ""), "default": True}]
        indexes += [{"url": url} for url in table.get("extra-index-url", [])]
    unverified = [host for table in tables for host in table.get("allow-insecure-host", [])]
    return (
        [_with_credential(each) for each in indexes if each.get("default") and each.get("url")][:1],
        [_with_credential(each) for each in indexes if not each.get("default")],
        [*unverified, *env.get("UV_INSECURE_HOST", "").split()],
    )


def _with_credential(index: dict[str, Any]) -> tuple[str, Credential | None]:
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
    username, password = os.environ.get(f"{prefix}_USERNAME", ""), os.environ.get(f"{prefix}_PASSWORD", "")
    return index.get("url", ""), Credential.basic(username, password) if username or password else None
