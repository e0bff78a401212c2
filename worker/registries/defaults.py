"""The registries that set-up reads with no setting, and which of them answers for a URL."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote, urlsplit

from adapters.hosts import Target
from worker.registries import packages
from worker.registries.checkout import Named
from worker.registries.host.client import Client
from worker.registries.settings import Registry
from worker.registries.upstream import Kind, Upstream, climbs, lies_below, target_of

ReadPage = Callable[[Upstream, str], Awaitable[tuple[bytes, str]]]  # gives the page, and the URL that it ended at

# Below "-/" an npm registry keeps accounts and tokens. These are what installing needs from there.
_NPM_SERVICES = re.compile(r"-/(npm/v1/keys|package/.+/dist-tags)")
_WITHHELD = (
    "the host's credential is not lent to a set-up that an outsider may have changed; "
    "the operator can list this registry under the repository's registries"
)


@dataclass(frozen=True)
class Place:
    upstream: Upstream
    url: str
    is_redirect: bool = False  # the client is sent there, since a page's relative links depend on where it is


class Defaults:
    def __init__(
        self,
        clients: Mapping[Kind, Client],
        listed: Sequence[Registry],
        presets: Collection[str],
        named: Named,
        *,
        lends_credentials: bool,
    ) -> None:
        self.named = named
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
        self._targets = {each.target for each in self.upstreams}
        for kind, locked in (("npm", named.tarball_hosts), ("python", named.wheel_hosts), ("go", ()), ("cargo", ())):
            if (client := self.clients.get(kind)) and client.main:  # type: ignore[call-overload]
                self._targets |= {target_of(client.public), *(each.target for each in client.companions), *locked}
        self._links: dict[str, list[str]] = {}  # by the URL of a package's page
        self._crates: dict[str, Upstream] = {}  # where each Cargo index says that its files are

    def serves(self, target: Target) -> bool:
        return target in self._targets

    def covering(self, url: str) -> Upstream | None:
        found = [each for each in (*self.upstreams, *self._crates.values()) if each.covers(url)]
        return max(found, key=lambda each: len(each.url), default=None)

    async def locate(self, url: str, read: ReadPage) -> Place | None:
        if climbs(urlsplit(url).path):
            return None
        if upstream := self.covering(url):
            return Place(upstream, url) if _is_for_installing(upstream, url) else None
        return self._in_place_of_public(url) or await self._linked_file(url, read)

    def names_files(self, place: Place) -> bool:
        """Whether the answer may say that files are on another host, and so must be shown to `learn`."""
        kind, url = place.upstream.kind, place.upstream.url
        if not place.upstream.is_hosts:
            return False
        if kind == "python":
            is_mirror = not _is_public(self.clients[kind], url)
            return is_mirror and place.upstream.covers(place.url) and not packages.python_project(place.url)
        return kind == "cargo" and place.url == f"{url}config.json"

    async def learn(self, place: Place, page: bytes) -> None:
        if place.upstream.kind == "cargo":
            with suppress(ValueError, KeyError, TypeError, AttributeError):
                url = re.sub(r"[^/]*\{.*", "", json.loads(page)["dl"]).rstrip("/") + "/"
                credential = place.upstream.credential if target_of(url) == place.upstream.target else None
                self._crates[url] = replace(place.upstream, url=url, credential=credential)
                self._targets.add(target_of(url))
            return
        links = self._links[place.url] = await asyncio.to_thread(packages.links_on, page, place.url)
        for link in {"/".join(each.split("/")[:3]): each for each in links if packages.python_project(each)}.values():
            with suppress(ValueError):
                self._targets.add(target_of(link))

    def _in_place_of_public(self, url: str) -> Place | None:
        """Lock files, and clients that cannot be pointed elsewhere, name the public registry even behind a mirror."""
        for kind, client in self.clients.items():
            if not (main := client.main):
                continue
            if lies_below(url, client.public):
                moved = main.url + url[len(client.public) :]
                if tarball := kind == "npm" and packages.npm_tarball(url):
                    return self._tarball(*tarball)
                return Place(main, moved, is_redirect=kind == "python") if _is_for_installing(main, moved) else None
            if kind == "python" and target_of(url) == target_of(client.public) and not packages.python_project(url):
                # The JSON API that Poetry reads lies beside `simple/`.
                path = urlsplit(url).path
                if re.fullmatch(r"/pypi/[\w.-]+(/[\w.!+-]+)?/json/?", path):
                    return Place(main, re.sub(r"/\+?simple/$", "/", main.url) + path[1:])
        if target_of(url) in self.named.tarball_hosts and (tarball := packages.npm_tarball(url)):
            return self._tarball(*tarball) if urlsplit(url).path.count("/") == tarball[1].count("/") + 1 else None
        return None

    def _tarball(self, package: str, path: str) -> Place | None:
        registry = self._npm_registry(package)
        return Place(registry, registry.url + path) if registry else None

    def _npm_registry(self, package: str) -> Upstream | None:
        client = self.clients.get("npm", Client())
        return next((each for each in client.others if each.scope == package.partition("/")[0]), client.main)

    async def _linked_file(self, url: str, read: ReadPage) -> Place | None:
        """Outside a registry's URL, only a file that its package's page links to is read, and from that link."""
        python, pages = self.clients.get("python", Client()), []
        if (tarball := packages.npm_tarball(url)) and (registry := self._npm_registry(tarball[0])):
            pages = [(registry, registry.url + tarball[0].replace("/", "%2f"))]
        elif project := packages.python_project(url):
            pages = [(each, f"{each.url}{project}/") for each in (python.main, *python.others) if each]
        name = packages.name_of(url).removesuffix(".metadata")
        is_locked = target_of(url) in {*self.named.wheel_hosts, *(each.target for each in python.companions)}
        is_locked = is_locked or (bool(python.public) and target_of(url) == target_of(python.public))
        candidates = []
        for upstream, page in pages:
            if page not in self._links:
                self._links[page] = await asyncio.to_thread(packages.links_on, *await read(upstream, page))
            for link in (each for each in self._links[page] if packages.name_of(each) == name):
                plain, mark, query = link.partition("?")
                place = Place(upstream, f"{plain}.metadata{mark}{query}" if url.endswith(".metadata") else link)
                if unquote(place.url.partition("?")[0]) == unquote(url.partition("?")[0]):
                    return place
                candidates.append(place)
        return candidates[0] if candidates and is_locked else None


def _beside(client: Client, listed: list[Registry], has_preset: bool, lends_credentials: bool) -> Client:
    """What is left of the host's registries of one kind, where the operator has listed some."""
    if listed and listed[0].kind != "npm" and not has_preset:
        return Client()  # or a stranger's public package could pass for a private one of the same name

    def lent(each: Upstream) -> Upstream:
        return each if lends_credentials or not each.credential else replace(each, credential=None, advice=_WITHHELD)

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


def _is_public(client: Client, url: str) -> bool:
    return url in (client.public, *(each.url for each in client.companions))


def _is_for_installing(upstream: Upstream, url: str) -> bool:
    below = unquote(unquote(urlsplit(url).path[len(urlsplit(upstream.url).path) :])).lstrip("/.")
    return upstream.kind != "npm" or not below.startswith(("-", "_")) or bool(_NPM_SERVICES.fullmatch(below))
