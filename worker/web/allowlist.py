"""Decides where a connection may go. The proxy and `fetch` both ask here, and connect only to what it returns."""

import asyncio
import socket
from collections.abc import Iterable
from ipaddress import ip_address

from adapters.hosts import WEB_PORTS, Address, HostPattern, Target, address_of
from worker.web.addresses import is_public
from worker.web.settings import WebSettings

_LOCALHOST = "localhost"
_MAX_ADDRESSES = 4
_RESOLVE_SECONDS = 10


class Denied(Exception):
    """Policy forbids it. The message is for the model and the log."""


class Unreachable(Exception):
    """It is allowed, and failed. The message is for the model."""


class Allowlist:
    def __init__(self, settings: WebSettings, more: Iterable[str] = ()) -> None:
        self.entries = tuple(dict.fromkeys((*settings.egress, *more)))
        self._patterns = [HostPattern.parse(entry) for entry in self.entries]
        self._internal = settings.internal_networks

    @property
    def on_loopback(self) -> list[Target]:
        """The listed services of the daemon's own machine."""
        own = (each for each in self._patterns if _is_loopback(each.host))
        return [Target(each.host, port) for each in own for port in each.ports]

    def lists(self, target: Target) -> bool:
        return any(pattern.covers(target) for pattern in self._patterns)

    async def admit(self, target: Target, *, any_public: bool = False) -> list[Address]:
        """The addresses that may be tried. A name that is refused is never looked up, since DNS would carry it out."""
        is_listed = self.lists(target)
        if not (is_listed or (any_public and target.port in WEB_PORTS)):
            raise Denied(f"{target} is not on the egress allowlist")
        if is_listed and target.host == _LOCALHOST:
            return [ip_address("127.0.0.1"), ip_address("::1")]
        literal = address_of(target.host)
        found = [literal] if literal else await resolve(target.host)
        if allowed := [each for each in found if is_public(each) or (is_listed and self._opens(each, target.port))]:
            # Both families get a try, since a machine often has a route for only one.
            families = ([each for each in allowed if each.version == version] for version in (4, 6))
            return [each for family in families for each in family[: _MAX_ADDRESSES // 2]]
        raise Denied(f"{target} leads to a private, loopback or link-local address that is not listed")

    def _opens(self, address: Address, port: int) -> bool:
        return self.lists(Target(str(address), port)) or any(address in network for network in self._internal)


async def resolve(name: str) -> list[Address]:
    try:
        async with asyncio.timeout(_RESOLVE_SECONDS):
            answers = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise Unreachable(f"{name} could not be looked up ({error.strerror or 'no answer'})") from None
    return list(dict.fromkeys(filter(None, (address_of(str(answer[4][0])) for answer in answers))))


def _is_loopback(host: str) -> bool:
    address = address_of(host)
    return address.is_loopback if address else host == _LOCALHOST
