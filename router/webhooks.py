"""What the webhooks of both services share."""

import asyncio

from starlette.requests import ClientDisconnect, Request

READ_SECONDS = 30
_BUFFERED_BYTES = 64 * 2**20
# The bodies that are still arriving. Nobody has vouched for them yet, since a signature covers the whole.
_arriving: dict[int, bytearray] = {}


class Rejected(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def read_body(request: Request, limit: int) -> bytes:
    too_large = Rejected(413, f"the body is larger than {limit // 2**20} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = _arriving[id(request)] = bytearray()
    try:
        async with asyncio.timeout(READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _shed_largest()
                if id(request) not in _arriving:
                    raise Rejected(503, f"over {_BUFFERED_BYTES // 2**20} MB are arriving at once; send this again")
                if len(body) > limit:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Rejected(408, f"the body did not arrive whole within {READ_SECONDS} seconds") from None
    finally:
        _arriving.pop(id(request), None)
    return bytes(body)


def _shed_largest() -> None:
    """The largest gives way, so that huge bodies cannot keep ordinary ones out."""
    while sum(map(len, _arriving.values())) > _BUFFERED_BYTES:
        _arriving.pop(max(_arriving, key=lambda key: len(_arriving[key]))).clear()
