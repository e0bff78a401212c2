"""The registries that set-up reads with no setting, and which of them answers for a URL."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from worker.network.allowlist import Denied
from worker.network.registries import packages
from worker.network.registries.checkout import CheckoutRegistries
from worker.network.registries.host.client import Client
from worker.network.registries.settings import Registry
from worker.network.registries.upstream import Kind, Location, Upstream, climbs, lies_below, target_of

ReadPage = Callable[[Upstream, str], Awaitable[tuple[bytes, str]]]  # gives the page, and the URL that it ended at

# Below "-/" an npm registry keeps accounts and tokens. These are what installing needs from there.
_NPM_SERVICES = re.compile(r"-/(npm/v1/keys|npm/v1/attestations/.+|package/.+/dist-tags)")
_METADATA = ".metadata"
_WITHHELD = (
    "the host's credential is not lent to a set-up that an outsider may have changed; "
    "the operator can list this registry under the repository's registries"
)


class Defaults:
    def __init__(
        self,
        clients: Mapping[Kind, Client],
        listed: Sequence[Registry],
        presets: Collection[str],
        named: CheckoutRegistries,
        *,
        lends_credentials: bool,
    ) -> None:
        self.named = named
        self.of_image: dict[str, tuple[str, ...]] = {}  # what the sandbox's own tools are set to use
        self.clients = {
            kind: _beside(client, [each for each in listed if each.kind == kind], kind in presets, lends_credentials)
            for kind, client in clients.items()
        }
        self.upstreams = [
            each
            for client in self.clients.values()
            for each in (client.main, *client.others, *(client.companions if _uses_public(client) else ()))
            if each
        ]
        self.hosts = {each.target for each in self.upstreams}
        for client in self.clients.values():
            if client.main:
                self.hosts |= {target_of(client.public), *(each.target for each in client.companions)}
        self.file_hosts = set(named.hosts)  # grows as pages name more
        self._links: dict[str, list[str]] = {}  # by the URL of a package's page
        self._crates: dict[str, Upstream] = {}  # by where each Cargo index says that its files are

    @property
    def are_public(self) -> bool:
        clients = self.clients.values()
        return all(each.url == client.public for client in clients for each in (client.main, *client.others) if each)

    def covering(self, url: str) -> Upstream | None:
        return max((each for each in self.upstreams if each.covers(url)), key=lambda each: len(each.url), default=None)

    async def locate(self, url: str, read: ReadPage) -> Location | None:
        if climbs(urlsplit(url).path):
            return None
        if upstream := self.covering(url):
            return self._at(upstream, _below(upstream.url, url))
        if index := next((index for prefix, index in self._crates.items() if lies_below(url, prefix)), None):
            return Location(index, url)
        return self._in_place_of_public(url) or await self._linked_file(url, read)

    def names_files(self, location: Location) -> bool:
        """Whether the answer may say that files are on another host, and so must be shown to `learn`."""
        upstream, url = location.upstream, location.url
        if upstream.kind == "go" or not (upstream.is_hosts and upstream.covers(url)):
            return False
        if upstream.kind == "cargo":
            return url == f"{upstream.url}config.json"
        client = self.clients[upstream.kind]
        is_mirror = upstream.url != client.public and upstream not in client.companions
        return is_mirror and not (packages.python_project(url) or packages.npm_tarball(url))

    async def learn(self, location: Location, page: bytes) -> bytes:
        """Returns the page for the sandbox."""
        if location.upstream.kind != "cargo":
            self.file_hosts |= await asyncio.to_thread(packages.file_hosts_on, page)
            return page
        with suppress(ValueError, KeyError, TypeError):
            config = json.loads(page)
            prefix = re.sub(r"[^/]*\{.*", "", config["dl"]).rstrip("/") + "/"
            self.file_hosts.add(target_of(prefix))
            self._crates[prefix] = location.upstream
            return json.dumps(config | {"auth-required": False}).encode()  # or Cargo asks for a token of its own
        return page

    def _at(self, upstream: Upstream, path: str) -> Location | None:
        if upstream.kind == "npm":
            plain = unquote(unquote(path.partition("?")[0])).lstrip("/.")
            if plain.startswith(("-", "_")) and not _NPM_SERVICES.fullmatch(plain):
                return None
            if upstream.scope is None:  # not every client can be told of a scope's registry
                upstream = self._npm_registry(plain) or upstream
        return Location(upstream, upstream.url + path)

    def _npm_registry(self, package: str) -> Upstream | None:
        client = self.clients.get("npm", Client())
        return next((each for each in client.others if each.scope == package.partition("/")[0]), client.main)

    def _in_place_of_public(self, url: str) -> Location | None:
        """Lock files, and clients that cannot be pointed elsewhere, name the public registry even behind a mirror."""
        for kind, client in self.clients.items():
            if not (main := client.main) or target_of(url) != target_of(client.public):
                continue
            path = urlsplit(url).path
            if kind != "python":
                return self._at(main, _below(client.public, url))
            if lies_below(url, client.public):
                return Location(main, main.url + _below(client.public, url), is_redirect=True)
            if re.fullmatch(r"/pypi/[\w.-]+(/[\w.!+-]+)?/json/?", path):  # which Poetry reads; it lies beside `simple/`
                return Location(main, re.sub(r"/\+?simple/$", "/", main.url) + path[1:])
        return None

    async def _linked_file(self, url: str, read: ReadPage) -> Location | None:
        """Outside a registry's URL, only a file that its package's page links to is read, and from that link."""
        python, target = self.clients.get("python", Client()), target_of(url)
        if (tarball := packages.npm_tarball(url)) and (registry := self._npm_registry(tarball[0])):
            if target != registry.target and unquote(url) in self.named.tarballs:
                return Location(registry, registry.url + tarball[1])
            pages = [(registry, registry.url + tarball[0].replace("/", "%2f"))]
            goes_by_name = target == registry.target  # some versions of npm swap a lock file's host, and not its path
        elif (project := packages.python_project(url)) and python.main:
            pages = [(each, f"{each.url}{project}/") for each in (python.main, *python.others)]
            goes_by_name = target in (target_of(python.public), *(each.target for each in python.companions))
        else:
            return None
        name, denial = packages.name_of(url), None
        ending = _METADATA if name.endswith(_METADATA) else ""
        for upstream, page in pages:
            try:
                if page not in self._links:
                    self._links[page] = await asyncio.to_thread(packages.links_on, *await read(upstream, page))
            except Denied as error:  # which is how some indexes say that they lack a package
                denial = error
                continue
            for path, mark, query in (link.partition("?") for link in self._links[page]):
                is_linked = unquote(path + ending) == unquote(url.partition("?")[0])
                if is_linked or (goes_by_name and packages.name_of(path + ending) == name):
                    return Location(upstream, f"{path}{ending}{mark}{query}")
        if denial:
            raise denial
        return None


def _beside(client: Client, listed: list[Registry], has_preset: bool, lends_credentials: bool) -> Client:
    """What is left of the host's registries of one kind, where the operator has listed some."""
    if listed and listed[0].kind != "npm" and not has_preset:
        return Client()  # or a stranger's public package could pass for a private one of the same name

    def lent(each: Upstream) -> Upstream:
        trust = each.trust and replace(each.trust, client_certificate=None, client_key=None)
        anonymous = replace(each, credential=None, trust=trust)
        return each if lends_credentials or anonymous == each else replace(anonymous, advice=_WITHHELD)

    main, others = client.main and lent(client.main), tuple(map(lent, client.others))
    if listed and listed[0].kind == "npm":
        scopes = {each.scope: each.upstream for each in listed}
        main = scopes.pop(None, main)
        others = (*scopes.values(), *(each for each in others if each.scope not in scopes))
    return replace(client, main=main, others=others, companions=tuple(map(lent, client.companions)))


def _uses_public(client: Client) -> bool:
    """Go asks the checksum database itself where a mirror does not offer it."""
    used = [each for each in (client.main, *client.others) if each]
    return any(each.url == client.public or each.kind == "go" for each in used)


def _below(prefix: str, url: str) -> str:
    parts = urlsplit(url)
    return parts.path[len(urlsplit(prefix).path) :] + (f"?{parts.query}" if parts.query else "")
