"""Points pip, uv, npm and Go at a repository's registries. Nothing here holds a credential."""

from contextlib import suppress
from pathlib import Path

from worker import files
from worker.files import FileRefused
from worker.registries.settings import Registry
from worker.sandbox.base import SCRATCH
from worker.web.allowlist import Allowlist

FOLDER = ".signalbox"  # in the scratch folder
_BUNDLE, _NPMRC = f"{FOLDER}/authorities.pem", f"{FOLDER}/npmrc"
_TRUST = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")


def configure(allowlist: Allowlist, scratch: Path) -> dict[str, str]:
    """Writes the files that the clients need, and returns their variables."""
    python, npm, go = ([each for each in allowlist.registries if each.kind == kind] for kind in ("python", "npm", "go"))
    env = _for_python(python, "python" in allowlist.presets) | _for_go(go, allowlist.presets.get("go", ())[:1])
    if npm:
        # A file, because a scope's setting has no name that a shell would pass on.
        lines = (f"{each.scope}:registry={each.url}" if each.scope else f"registry={each.url}" for each in npm)
        _write(scratch, _NPMRC, "\n".join([*lines, "audit=false", "update-notifier=false", ""]).encode())
        env["NPM_CONFIG_GLOBALCONFIG"] = f"{SCRATCH}/{_NPMRC}"
    if any(each.url.startswith("https:") for each in allowlist.registries):
        from worker.registries.authority import trusted_bundle

        _write(scratch, _BUNDLE, trusted_bundle())
        env |= dict.fromkeys(_TRUST, f"{SCRATCH}/{_BUNDLE}")
    return env


def _for_python(registries: list[Registry], has_public: bool) -> dict[str, str]:
    urls, env = [each.index_url for each in registries], {}
    if urls and not has_public:
        env["PIP_INDEX_URL"] = env["UV_DEFAULT_INDEX"] = urls.pop(0)
    if urls:
        env["PIP_EXTRA_INDEX_URL"] = env["UV_INDEX"] = " ".join(urls)
    if plain := [str(each.target) for each in registries if each.url.startswith("http:")]:
        env["PIP_TRUSTED_HOST"] = " ".join(each.removesuffix(":80") for each in plain)
    return env


def _for_go(registries: list[Registry], public: tuple[str, ...]) -> dict[str, str]:
    if not registries:
        return {}
    proxies = ",".join([*(each.url.rstrip("/") for each in registries), *public])
    # The public checksum database knows no private module, and cannot be reached without the preset.
    unchecked = ",".join(each.scope for each in registries if each.scope) if public else "*"
    return {"GOPROXY": proxies, "GONOSUMDB": unchecked}


def _write(scratch: Path, path: str, content: bytes) -> None:
    with suppress(FileRefused):  # a command has put something in the way, which harms only its own installs
        files.write(scratch, path, content)
