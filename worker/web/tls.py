"""Which site a TLS client asks for. One address often serves many, so the address alone does not say."""

import ssl
from contextlib import suppress

from adapters.hosts import Target, address_of
from worker.web.allowlist import Denied
from worker.web.wire import Wire

HANDSHAKE = b"\x16"
_MAX_HELLO_BYTES = 65_536


async def checked_hello(client: Wire, start: bytes, target: Target) -> bytes:
    """Reads on to the end of the client's greeting, and returns all of it if it names `target`."""
    names: list[str | None] = []
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _connection, name, _context: names.append(name)
    # OpenSSL only does the parsing: with no certificate it gives up after the greeting, and its answer goes nowhere.
    parser = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    hello = chunk = start
    with suppress(ssl.SSLError):
        while chunk and len(hello) <= _MAX_HELLO_BYTES:
            incoming.write(chunk)
            with suppress(ssl.SSLWantReadError):
                parser.do_handshake()
            chunk = await client.read()
            hello += chunk
    # A client names no site when it is given an address.
    expected = (target.host, "") if address_of(target.host) else (target.host,)
    if not names or (names[0] or "").lower().removesuffix(".") not in expected:
        raise Denied(f"a TLS connection to {target} did not ask for that host")
    return hello
