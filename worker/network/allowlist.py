"""Decides where a connection may go. The proxy and `fetch` both ask here, and connect only to what it returns."""

import asyncio
import socket
from collections import defaultdict
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from ipaddress import IPv4Address, ip_address, ip_network
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from adapters.hostnames import WEB_PORTS, Address, HostPattern, Target, address_of
from worker.network.company_proxy import CompanyProxy
from worker.network.presets import PRESETS
from worker.network.registries.settings import Registry
from worker.network.registries.upstream import Trust, Upstream
from worker.settings import WebSettings

if TYPE_CHECKING:
    from worker.network.registries.defaults import Defaults

_LOCALHOST = "localhost"
_MAX_ADDRESSES = 4
_RESOLVE_SECONDS = 10
_GLOBAL_V6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Global to some or all versions of `ipaddress`, yet each can lead inside.
_INWARD = [
    ip_network("168.63.129.16/32"),  # Azure's services for its own machines
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("2001::/23"),  # protocol assignments, Teredo among them
    ip_network("2002::/16"),  # 6to4, which wraps any IPv4 address
]


class Denied(Exception):
    """Policy forbids it. The message is for the model and the log."""


class Unreachable(Exception):
    """It is allowed, and failed. The message is for the model."""


@dataclass(frozen=True)
class Route:
    """Straight to one of `addresses`, or by name through `proxy`."""

    addresses: Sequence[Address] = ()
    proxy: CompanyProxy | None = None
    trust: Trust | None = None  # in place of the daemon's own certificates


class Allowlist:
    def __init__(self, settings: WebSettings, more: Iterable[str] = (), registries: Sequence[Registry] = ()) -> None:
        written = (*settings.egress, *more)
        # Each with its URLs, once its tool has been asked.
        self.presets: dict[str, tuple[str, ...]] = {entry: () for entry in written if entry in PRESETS}
        self.entries = tuple(dict.fromkeys(entry for entry in written if entry not in PRESETS))
        self.registries = registries
        self.defaults: Defaults | None = None  # for set-up alone, once the host's clients have been asked
        self._patterns = [HostPattern.parse(entry) for entry in self.entries]
        self._of_presets: list[HostPattern] = []
        self._internal = settings.internal_networks
        self._addresses: dict[Target, list[Address]] = {}  # of the host's registries, for one set-up
        self._looking_up: defaultdict[Target, asyncio.Lock] = defaultdict(asyncio.Lock)

    def with_registries(self, registries: Sequence[Registry]) -> "Allowlist":
        """The same hosts and presets. A preset that one of the two opens is open in both."""
        other = copy(self)
        other.registries, other.defaults, other._addresses = registries, None, {}
        return other

    def open_preset(self, name: str, urls: tuple[str, ...]) -> None:
        self.presets[name] = urls
        for url in urls:
            with suppress(ValueError):
                self._of_presets.append(HostPattern.parse(urlsplit(url).netloc.rpartition("@")[2]))

    @property
    def on_loopback(self) -> list[Target]:
        """The listed services of the daemon's own machine."""
        listed = (Target(each.host, port) for each in self._patterns for port in each.ports)
        of_host = self.defaults.upstreams if self.defaults else ()
        registries = (*(each.target for each in self.registries), *(each.target for each in of_host))
        return [each for each in (*listed, *registries) if each.is_loopback]

    @property
    def destinations(self) -> tuple[str, ...]:
        """All that commands can reach."""
        presets = (f"the usual {name} registry" for name in self.presets)
        return (*self.entries, *presets, *(registry.index_url for registry in self.registries))

    def registries_at(self, target: Target) -> list[Registry]:
        return [registry for registry in self.registries if registry.target == target]

    def is_registry(self, target: Target) -> bool:
        """Whether the gateway answers in its place. A host that the operator lists is open in full, even to set-up."""
        if self.registries_at(target):
            return True
        if not self.defaults or any(pattern.covers(target) for pattern in self._patterns):
            return False
        return target in self.defaults.hosts or (target in self.defaults.file_hosts and not self.is_preset(target))

    def is_preset(self, target: Target) -> bool:
        return any(pattern.covers(target) for pattern in self._of_presets)

    def lists(self, target: Target) -> bool:
        return any(pattern.covers(target) for pattern in self._patterns) or self.is_preset(target)

    async def route(self, target: Target, *, any_public: bool = False) -> Route:
        """A proxy looks the name up again, and may get another answer, so it is given only names that are listed."""
        proxy = CompanyProxy.towards(target) if self.lists(target) else None
        return await _by_way_of(proxy, self.admit(target, any_public=any_public))

    async def route_to_registry(self, registry: Upstream, target: Target, scheme: str) -> Route:
        """The operator or the host's settings gave its URL, so it may be at any address."""
        if not registry.is_hosts:
            return await _by_way_of(CompanyProxy.towards(target), addresses_of(target))
        if proxy := CompanyProxy.of_client(target, scheme, registry.proxy, registry.no_proxy):
            return Route(proxy=proxy, trust=registry.trust)
        return Route(_few_of(await self._remembered(target)), trust=registry.trust)

    async def _remembered(self, target: Target) -> list[Address]:
        """A client opens dozens of connections at once, and a resolver drops some of that many questions."""
        async with self._looking_up[target]:
            if target not in self._addresses:
                self._addresses[target] = await addresses_of(target)
            return self._addresses[target]

    async def admit(self, target: Target, *, any_public: bool = False) -> list[Address]:
        """The addresses that may be tried. A name that is refused is never looked up, since DNS would carry it out."""
        is_listed = self.lists(target)
        if not (is_listed or (any_public and target.port in WEB_PORTS)):
            raise Denied(f"{target} is not on the egress allowlist")
        found = await addresses_of(target)
        if is_listed and target.host == _LOCALHOST:
            return found
        if allowed := [each for each in found if is_public(each) or (is_listed and self._opens(each, target.port))]:
            return _few_of(allowed)
        raise Denied(f"{target} leads to a private, loopback or link-local address that is not listed")

    def _opens(self, address: Address, port: int) -> bool:
        return self.lists(Target(str(address), port)) or any(address in network for network in self._internal)


async def addresses_of(target: Target) -> list[Address]:
    if target.host == _LOCALHOST:
        return [ip_address("127.0.0.1"), ip_address("::1")]
    literal = address_of(target.host)
    return [literal] if literal else await resolve(target.host)


async def resolve(name: str) -> list[Address]:
    try:
        async with asyncio.timeout(_RESOLVE_SECONDS):
            answers = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise Unreachable(f"{name} could not be looked up ({error.strerror or 'no answer'})") from None
    return list(dict.fromkeys(filter(None, (address_of(str(answer[4][0])) for answer in answers))))


async def _by_way_of(proxy: CompanyProxy | None, lookup: Awaitable[list[Address]]) -> Route:
    try:
        addresses = await lookup
    except Unreachable:
        if proxy is None:
            raise
        return Route(proxy=proxy)  # such networks often resolve no public name
    return Route(proxy=proxy) if proxy and all(map(is_public, addresses)) else Route(_few_of(addresses))


def _few_of(addresses: list[Address]) -> list[Address]:
    """Both families get a try, since a machine often has a route for only one."""
    families = ([each for each in addresses if each.version == version] for version in (4, 6))
    return [each for family in families for each in family[: _MAX_ADDRESSES // 2]]


def is_public(address: Address) -> bool:
    if address in _NAT64:
        return is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _GLOBAL_V6:
        return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _INWARD)
