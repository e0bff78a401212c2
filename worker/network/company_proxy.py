"""The daemon's own `https_proxy`, where a network allows no other way out."""

import asyncio
import os
import socket
from base64 import b64encode
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import h11

from adapters.hostnames import Target
from adapters.redaction import register_secret

_MAX_ANSWER_BYTES = 16_384


@dataclass(frozen=True)
class CompanyProxy:
    target: Target
    authorization: str | None = field(repr=False)

    @classmethod
    def configured(cls) -> "CompanyProxy | None":
        """Raises ValueError for one that cannot be used."""
        text = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")
        return cls.parse(text) if text else None

    @classmethod
    def parse(cls, text: str) -> "CompanyProxy":
        url = urlsplit(text if "://" in text else f"http://{text}")
        if url.scheme != "http":
            raise ValueError("not an http:// proxy")
        password = unquote(url.password or "")
        basic = b64encode(f"{unquote(url.username)}:{password}".encode()).decode() if url.username else None
        register_secret(password)
        register_secret(basic)
        return cls(Target.parse(url.netloc.rpartition("@")[2], 80), basic and f"Basic {basic}")

    @classmethod
    def towards(cls, target: Target) -> "CompanyProxy | None":
        """None for port 80, to which proxies seldom open a tunnel."""
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        try:
            proxy = cls.configured()
        except ValueError:
            return None
        is_direct = not proxy or target.port == 80 or target.is_loopback or proxy_bypass_environment(str(target))
        return None if is_direct else proxy

    @classmethod
    def of_client(cls, target: Target, scheme: str, own: str | None, no_proxy: str) -> "CompanyProxy | None":
        """The one that a package client would use, whose settings may name their `own`."""
        from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

        usual = getproxies_environment()
        text = own or usual.get(scheme) or usual.get("all")
        exempt = any(proxy_bypass_environment(str(target), {"no": each}) for each in (no_proxy, usual.get("no", "")))
        try:
            return cls.parse(text) if text and not exempt and not target.is_loopback else None
        except ValueError:
            return None

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [("Proxy-Authorization", self.authorization)] if self.authorization else []

    async def tunnel(self, connection: socket.socket, target: Target) -> None:
        """Asks, over a connection to the proxy, for one to `target`. Raises OSError."""
        loop, http = asyncio.get_running_loop(), h11.Connection(h11.CLIENT, _MAX_ANSWER_BYTES)
        request = h11.Request(method="CONNECT", target=str(target), headers=[("Host", str(target)), *self.headers])
        await loop.sock_sendall(connection, http.send(request) + (http.send(h11.EndOfMessage()) or b""))
        try:
            while (answer := http.next_event()) is h11.NEED_DATA:
                http.receive_data(await loop.sock_recv(connection, _MAX_ANSWER_BYTES))
        except h11.ProtocolError:
            answer = h11.ConnectionClosed()
        if not isinstance(answer, h11.Response):
            raise OSError("https_proxy gave no answer")
        if answer.status_code != 200:
            raise OSError(f"https_proxy answered {answer.status_code}")
