"""Points a sandbox's package clients at the registries that it may read. Nothing here holds a credential."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from worker import files
from worker.files import SCRATCH, FileRefused
from worker.network.allowlist import Allowlist
from worker.network.registries.host import cargo, npm
from worker.network.registries.host.client import Client
from worker.network.registries.packages import hosts_of
from worker.network.registries.upstream import Kind, target_of

FOLDER = ".signalbox"  # in the scratch folder
_BUNDLE, _NPMRC = f"{FOLDER}/authorities.pem", f"{FOLDER}/npmrc"
_TRUST = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")
_MORE_TRUST = ("CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO", "npm_config_cafile")
_NPM_REGISTRY = (
    *("npm_config_registry", "pnpm_config_registry", "BUN_CONFIG_REGISTRY"),
    *("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"),
)
# Without headers at hand, node-gyp downloads them from a host that is no registry. Another major version's are no use.
_FIND_HEADERS = """\
_node=$(node -p 'process.versions.node.split(".")[0] + " " + process.execPath' 2>/dev/null) && {{ _exe=${{_node#* }};
for _at in "$npm_config_nodedir" "${{_exe%/*/*}}" {of_host}; do
grep -qsx "#define NODE_MAJOR_VERSION ${{_node%% *}}" "$_at/include/node/node_version.h" &&
export npm_config_nodedir="$_at" && break; done; }}; """


def configure(allowlist: Allowlist, scratch: Path, proxy: str, own: Mapping[str, str]) -> dict[str, str]:
    """Writes the files that the clients need, and returns their variables. `own` is the repository's `env`."""
    env, defaults = addresses(allowlist, own), allowlist.defaults
    if _write_npmrc(allowlist, scratch):
        env["NPM_CONFIG_GLOBALCONFIG"] = f"{SCRATCH}/{_NPMRC}"
    if defaults:
        env |= {"YARN_HTTP_PROXY": proxy, "YARN_HTTPS_PROXY": proxy}  # Yarn 2 and later ignore the usual variables
    if defaults or any(each.url.startswith("https:") for each in allowlist.registries):
        from worker.network.registries.certificates import own_certificate, trusted_bundle

        # Where only the gateway answers, one certificate will do. pnpm parses the whole file for each connection.
        is_alone = defaults and not (allowlist.entries or allowlist.presets)
        _write(scratch, _BUNDLE, own_certificate() if is_alone else trusted_bundle())
        env |= dict.fromkeys((*_TRUST, *(_MORE_TRUST if defaults else ())), f"{SCRATCH}/{_BUNDLE}")
    return env


def node_headers(allowlist: Allowlist) -> str:
    """What goes before each command of a set-up, since an earlier one may have installed another Node."""
    of_host = shlex.quote(_host(allowlist, "npm").env.get("nodedir", ""))
    return _FIND_HEADERS.format(of_host=of_host).replace("\n", " ") if allowlist.defaults else ""


def unconfined(allowlist: Allowlist, scratch: Path, own: Mapping[str, str]) -> dict[str, str]:
    """With no sandbox there is no gateway, and the clients need what the host's have."""
    passed = (*_TRUST, "http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    env = addresses(allowlist, own) | {
        name: os.environ[name].replace("$", "$$") for name in passed if name in os.environ
    }
    return env | ({"NPM_CONFIG_GLOBALCONFIG": f"$SCRATCH/{_NPMRC}"} if _write_npmrc(allowlist, scratch) else {})


def addresses(allowlist: Allowlist, own: Mapping[str, str]) -> dict[str, str]:
    env = _for_python(allowlist, own) | _for_npm(allowlist, own) | _for_go(allowlist)
    others = _host(allowlist, "cargo").others
    env |= {f"{cargo.variable_of(each.scope or '')}_INDEX": f"sparse+{each.url}" for each in others}
    return {name: value.replace("$", "$$") for name, value in env.items() if re.fullmatch(r"\w+", name, re.ASCII)}


def _for_python(allowlist: Allowlist, own: Mapping[str, str]) -> dict[str, str]:
    host, env = _host(allowlist, "python"), {}
    listed = [each.index_url for each in allowlist.registries if each.kind == "python"]
    main, extras = host.main and host.main.url, [each.url for each in host.others]
    chosen = (own[name] for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL") if host.main and name in own)
    if operators := next(chosen, _mirror_of_image(allowlist, "python")):
        main, extras = operators, []
    if listed and "python" not in allowlist.presets:
        main = operators = listed.pop(0)
    if main:
        env["PIP_INDEX_URL"] = main
    if main and main != host.public and (operators or _suits_uv(allowlist, main)):
        env["UV_DEFAULT_INDEX"] = env["PDM_PYPI_URL"] = main
    if listed or extras:
        env["PIP_EXTRA_INDEX_URL"] = " ".join([*listed, *extras])
    if for_uv := [*listed, *(url for url in extras if _suits_uv(allowlist, url))]:
        env["UV_INDEX"] = " ".join(for_uv)
    if plain := hosts_of(url for url in (main or "", *listed, *extras) if url.startswith("http:")):
        env["PIP_TRUSTED_HOST"] = " ".join(sorted(str(each).removesuffix(":80") for each in plain))
    return env


def _suits_uv(allowlist: Allowlist, index: str) -> bool:
    """uv calls a lock file stale if it names other indexes. The gateway leads from the public one to a mirror."""
    locked = allowlist.defaults.named.uv_indexes if allowlist.defaults else set()
    return not locked or index in locked


def _for_npm(allowlist: Allowlist, own: Mapping[str, str]) -> dict[str, str]:
    if not allowlist.defaults or not (main := _host(allowlist, "npm").main):
        return {}
    # A variable outranks every file, so it must not hide a registry that the operator has opened.
    chosen = [value for name, value in own.items() if name.lower() == "npm_config_registry"]
    with suppress(KeyError, ValueError):
        target = target_of(of_checkout := npm.parse(allowlist.defaults.named.npmrc)["registry"])
        if allowlist.lists(target) or allowlist.registries_at(target) or allowlist.defaults.covering(of_checkout):
            chosen.append(of_checkout)
    url = next(iter(chosen), (main.is_hosts and _mirror_of_image(allowlist, "npm")) or main.url)
    env = dict.fromkeys(_NPM_REGISTRY, url.rstrip("/")) | {"npm_config_registry": url}
    used = (url, *(each.url for each in _host(allowlist, "npm").others))
    if plain := sorted(each.host for each in hosts_of(url for url in used if url.startswith("http:"))):
        env["YARN_UNSAFE_HTTP_WHITELIST"] = ",".join(plain)
    return env | {"npm_config_audit": "false", "npm_config_update_notifier": "false"}  # an audit is a POST


def _for_go(allowlist: Allowlist) -> dict[str, str]:
    host, listed = _host(allowlist, "go"), [each for each in allowlist.registries if each.kind == "go"]
    usual = allowlist.presets.get("go", ())[:1]
    if host.main and not _mirror_of_image(allowlist, "go"):
        usual = tuple(each.url for each in (host.main, *host.others))
    elif not listed:
        return {}
    proxies = [url.rstrip("/") for url in (*(each.url for each in listed), *usual)]
    # The public checksum database knows no private module, and cannot be reached without the preset.
    private = [*(each.scope for each in listed), host.env.get("GONOSUMDB")]
    unchecked = ",".join(filter(None, private)) if usual else "*"
    if listed:
        return {"GOPROXY": ",".join(proxies), "GONOSUMDB": unchecked}
    return {**host.env, "GOPROXY": ",".join([*proxies, "direct"])}


def _host(allowlist: Allowlist, kind: Kind) -> Client:
    return allowlist.defaults.clients.get(kind, Client()) if allowlist.defaults else Client()


def _mirror_of_image(allowlist: Allowlist, kind: Kind) -> str | None:
    """What the sandbox's own tool is set to use, if a preset or a listed host opens it."""
    if not (defaults := allowlist.defaults) or not (urls := allowlist.presets.get(kind) or defaults.of_image.get(kind)):
        return None
    with suppress(ValueError):
        target = target_of(urls[0])
        if allowlist.lists(target) and not allowlist.is_registry(target):
            return urls[0] if target != target_of(_host(allowlist, kind).public) else None
    return None


def _write_npmrc(allowlist: Allowlist, scratch: Path) -> bool:
    """A file, because a scope's setting has no name that a shell would pass on. False if none is needed."""
    scopes = {each.scope: each.url for each in _host(allowlist, "npm").others}
    scopes |= {each.scope: each.url for each in allowlist.registries if each.kind == "npm"}
    if scopes:
        lines = (f"{scope}:registry={url}" if scope else f"registry={url}" for scope, url in scopes.items())
        _write(scratch, _NPMRC, "\n".join([*lines, "audit=false", "update-notifier=false", ""]).encode())
    return bool(scopes)


def _write(scratch: Path, path: str, content: bytes) -> None:
    with suppress(FileRefused):  # a command has put something in the way, which harms only its own installs
        files.write(scratch, path, content)
