"""Hosts and ports in one spelling, so that what is checked is what is connected to."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Annotated, Self

from pydantic import AfterValidator

Address = IPv4Address | IPv6Address

WEB_PORTS = (80, 443)
USUAL_PORTS = {"http": 80, "https": 443}
FIRST_UNPRIVILEGED_PORT = 1024
_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<host>[^\s:/@\[\]]+))(?::(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?![0-9]+$)[a-z0-9_-]{1,63}")
_HOW_TO_LIST = (
    'write "example.org", "*.example.org", "example.org:8443" or "[2001:db8::1]:8443", with no scheme or path'
)


def address_of(host: str) -> Address | None:
    """Reads "2130706433", "0x7f.1" and "::ffff:127.0.0.1" as the system would. None for a name."""
    with suppress(ValueError):
        address = ip_address(host)
        return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    return None


@dataclass(frozen=True)
class Target:
    host: str  # a name in lower-case ASCII, or an address in its usual form
    port: int

    @classmethod
    def parse(cls, authority: str, usual_port: int) -> Self:
        """Raises ValueError."""
        host, port = _split(authority)
        return cls(host, port or usual_port)

    @property
    def bare(self) -> str:
        """The host as a URL has it."""
        return f"[{self.host}]" if ":" in self.host else self.host

    @property
    def is_loopback(self) -> bool:
        address = address_of(self.host)
        return address.is_loopback if address else self.host == "localhost"

    def __str__(self) -> str:
        return f"{self.bare}:{self.port}"


@dataclass(frozen=True)
class HostPattern:
    host: str
    ports: tuple[int, ...]
    is_wildcard: bool  # it stands for the names below `host`, at any depth, and not for `host`

    @classmethod
    def parse(cls, entry: str) -> Self:
        is_wildcard, authority = entry.startswith("*."), entry.removeprefix("*.")
        try:
            host, port = _split(authority)
        except ValueError:
            raise ValueError(_HOW_TO_LIST) from None
        address = address_of(host)
        if is_wildcard and (address or "." not in host):
            raise ValueError('a wildcard needs a domain of two labels or more, as in "*.example.org"')
        if isinstance(address, IPv4Address) and authority.partition(":")[0] != host:
            raise ValueError(f'this would be read as "{host}"; write an address as four plain numbers')
        return cls(host, (port,) if port else WEB_PORTS, is_wildcard)

    def covers(self, target: Target) -> bool:
        is_host = target.host.endswith(f".{self.host}") if self.is_wildcard else target.host == self.host
        return is_host and target.port in self.ports


def _split(authority: str) -> tuple[str, int | None]:
    parts = _AUTHORITY.fullmatch(authority)
    if not parts or not 0 < int(parts["port"] or 1) < 65_536:
        raise ValueError("not a host and port")
    port = int(parts["port"]) if parts["port"] else None
    host = parts["v6"] or parts["host"].encode("idna").decode().lower().removesuffix(".")
    if address := address_of(host):
        return str(address), port
    if parts["v6"] or len(host) > 253 or not _NAME.fullmatch(host):
        raise ValueError("not a host")
    return host, port


def _check_entry(entry: str) -> str:
    HostPattern.parse(entry)
    return entry


EgressEntry = Annotated[str, AfterValidator(_check_entry)]
