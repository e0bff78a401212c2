"""Takes the host's mirror out of a lock file that set-up rewrote. Its address is private, and useless elsewhere."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from worker.network.allowlist import Allowlist
from worker.network.registries import packages
from worker.network.registries.defaults import Defaults
from worker.network.registries.upstream import Upstream, target_of

_URL = re.compile(r"""https?://[^\s"'#,}]{1,2000}""")
# The public index files a distribution under its hash, and most mirrors keep that path.
_HASHED_PATH = re.compile(r"/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/]+$")


def without_mirrors(content: bytes, before: bytes, allowlist: Allowlist) -> bytes | None:
    """With the public registry's URLs, or None if some have no public form. `before` is what set-up started from."""
    if not (defaults := allowlist.defaults):
        return content
    mains = (client.main for client in defaults.clients.values() if client.main and client.main.url != client.public)
    # A repository that names the mirror has chosen it.
    mirrors = [each for each in mains if each.is_hosts and _site(each.url).encode() not in before]
    if not mirrors:
        return content
    others = [each for each in defaults.upstreams if each not in mirrors]
    others += [each.upstream for each in allowlist.registries]
    hosts = {each.target for each in mirrors} | (defaults.file_hosts - defaults.named.hosts)

    def is_a_mirrors(url: str) -> bool:
        with suppress(ValueError):
            return target_of(url) in hosts and not any(each.covers(url) for each in others)
        return False

    def replaced(url: re.Match[str]) -> str:
        return _public_form(url[0], mirrors, defaults) if is_a_mirrors(url[0]) else url[0]

    text = _URL.sub(replaced, content.decode("latin-1"))
    urls, rest = _URL.findall(text), _URL.sub("", text)  # Yarn also writes URLs with their marks escaped
    is_left = any(map(is_a_mirrors, urls)) or any(f"%2F%2F{each.target.host}" in rest for each in mirrors)
    return None if is_left else text.encode("latin-1")


def _public_form(url: str, mirrors: list[Upstream], defaults: Defaults) -> str:
    for mirror in mirrors:
        client = defaults.clients[mirror.kind]
        if url.rstrip("/") == mirror.url.rstrip("/"):
            return client.public if url.endswith("/") else client.public.rstrip("/")
        if mirror.kind == "npm" and (tarball := packages.npm_tarball(url)):
            return client.public + tarball[1]
        if mirror.kind == "python" and (path := _HASHED_PATH.search(url.partition("?")[0])):
            return f"{client.companions[0].url}packages{path[0]}"
    return url


def _site(url: str) -> str:
    return f"//{urlsplit(url).netloc}"
