"""The registries of the host's npm. Its files are read here, since npm prints no credential and may be missing."""

import os
import re
from base64 import b64decode
from dataclasses import replace
from pathlib import Path

from worker.network.registries.host.client import Client, ask_if_working, at, home, public_site
from worker.network.registries.upstream import Credential, Trust, Upstream

_PREFIX = "npm_config_"
_SETTING = re.compile(r"^[ \t]*([^;#\s=][^=\n]*?)[ \t]*=[ \t]*(\".*\"|'.*'|[^;#\n]*)", re.MULTILINE)


def read() -> Client:
    settings, public = _settings(), f"https://{public_site('pkg:npm/a@1')}/"
    proxy = next((settings[key] for key in ("https-proxy", "proxy") if settings.get(key, "false") != "false"), None)
    like = Upstream("npm", "", proxy=proxy, no_proxy=settings.get("noproxy", ""), advice="check the host's .npmrc")
    is_verified = settings.get("strict-ssl") != "false"

    def registry(url: str, scope: str | None = None) -> Upstream:
        own = _for_registry(settings, at(url, like).url)
        trust = Trust(settings.get("cafile"), settings.get("ca"), own.get("certfile"), own.get("keyfile"), is_verified)
        return at(url, replace(like, scope=scope, trust=trust), _credential(own))

    scoped = [registry(url, key.partition(":")[0]) for key, url in settings.items() if re.match("@.+:registry$", key)]
    env = {"nodedir": settings.get("nodedir", "")}
    return Client(registry(settings.get("registry") or public), tuple(scoped), public, env=env)


def parse(npmrc: str) -> dict[str, str]:
    settings: dict[str, str] = {}
    for key, written in _SETTING.findall(npmrc):
        value = written.strip().strip("\"'").replace("\\n", "\n")
        if key.endswith("[]"):
            settings[key[:-2]] = f"{settings.get(key[:-2], '')}{value}\n"
        else:
            settings[key] = "" if value == "null" else value
    return settings


def _settings() -> dict[str, str]:
    named = {name[len(_PREFIX) :]: value for name, value in os.environ.items() if name.lower().startswith(_PREFIX)}
    from_env = {key if key.startswith("//") else re.sub(r"(?!^)_", "-", key).lower(): named[key] for key in named}
    settings: dict[str, str] = {}
    shared = from_env.get("globalconfig") or ask_if_working(
        "npm", "config", "get", "globalconfig", "--no-update-notifier"
    )
    for path in (Path((shared or "").strip()), Path(from_env.get("userconfig") or home(".npmrc"))):
        if os.access(path, os.R_OK) and path.is_file():
            settings |= parse(re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), path.read_text()))
    return {key: value for key, value in (*settings.items(), *from_env.items()) if value}


def _for_registry(settings: dict[str, str], url: str) -> dict[str, str]:
    """The keys written as `//host/path/:key`, for the longest such path that `url` lies below."""
    keyed = [(key.rpartition(":")[0].rstrip("/") + "/", key) for key in settings if key.startswith("//")]
    longest = max((path for path, _ in keyed if url.partition(":")[2].startswith(path)), key=len, default=None)
    return {key.rpartition(":")[2]: settings[key] for path, key in keyed if path == longest}


def _credential(own: dict[str, str]) -> Credential | None:
    if token := own.get("_authToken"):
        return Credential.bearer(token)
    if pair := own.get("_auth"):
        return Credential.basic(*b64decode(pair).decode().partition(":")[::2])
    if password := own.get("_password"):
        return Credential.basic(own.get("username", ""), b64decode(password).decode())
    return None
